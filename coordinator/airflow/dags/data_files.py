"""Finds where a generated Dag and its tasks are written, in the data files that its import has read."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.regions import file_text
from coordinator.model.diagnostics import Location

_SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".csv", ".sql", ".sh", ".txt", ".j2", ".jinja")
_DEFINED = re.compile(r"""\b(?:dag_id|task_id|id|name)["']?\s*+[:=]\s*+["']?([\w.-]++)|(?<![\w.-])([\w.-]++)["']?:""")
_LARGEST = 4 << 20
_MOST_SHARED = 20
"""With more files than this, only the one that names a Dag is searched for it."""


class DataFiles:
    """The data files of one Dag. `start` is where one of them names it, if any does."""

    def __init__(self, files: Sequence[str], dag_id: str) -> None:
        index = _index(tuple(files))
        places = (found[0] for found in index.get(dag_id, {}).values())
        self.start = next(places, None)
        self._index = index
        self._shared = tuple(Location(file) for file in _searchable(tuple(files))[: _MOST_SHARED + 1])
        if len(self._shared) > _MOST_SHARED:
            self._shared = ()

    def task(self, task_id: str) -> Location | None:
        """Where it is named: next after its Dag, or else in the only file that has it."""
        by_file = self._index.get(task_id.rpartition(".")[2], {})
        if self.start:
            later = (at for at in by_file.get(self.start.file, ()) if (at.line or 0) >= (self.start.line or 0))
            return next(later, None)
        places = [at for found in by_file.values() for at in found[:2]]
        return places[0] if len(places) == 1 else None

    def starts(self, task: Location | None = None) -> tuple[Location, ...]:
        """The places from which to look for a text, the likeliest first."""
        return (*filter(None, (task, self.start)), *self._shared)


@functools.lru_cache(maxsize=1)
def _searchable(files: tuple[str, ...]) -> list[str]:
    return sorted(file for file in files if file.endswith(_SUFFIXES) and not is_library(file))


@functools.lru_cache(maxsize=1)
def _index(files: tuple[str, ...]) -> dict[str, dict[str, list[Location]]]:
    """For each word that is a key or an id, its places by file. A file's own name counts too."""
    found: dict[str, dict[str, list[Location]]] = defaultdict(lambda: defaultdict(list))
    for file in _searchable(files):
        if not file.endswith(_SUFFIXES[:4]) or len(text := file_text(file)) > _LARGEST:
            continue
        for number, line in enumerate(text.split("\n"), 1):
            for match in _DEFINED.finditer(line):
                group = match.lastindex or 0
                found[match[group]][file].append(Location(file, number, match.start(group) + 1, len(match[group])))
        found[PurePath(file).stem][file].append(Location(file, 1))
    return dict(found)
