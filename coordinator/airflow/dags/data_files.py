"""Finds where a generated Dag and its tasks are written, in the data files that its import has read."""

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.regions import file_text
from coordinator.model.diagnostics import Location

_STRUCTURED = (".yaml", ".yml", ".json", ".toml")
_PLAIN = (".csv", ".sql", ".sh", ".txt", ".j2", ".jinja")
_DEFINED = re.compile(r"""\b(?:dag_id|task_id|id|name)["']?\s*+[:=]\s*+["']?([\w.-]++)|(?<![\w.-])([\w.-]++)["']?:""")
_LARGEST = 2 << 20
"""A larger file holds data, and not Dags."""
_MOST_SHARED = 20
"""With more files than this, only the one that names a Dag is searched for it."""


class DataFiles:
    """The data files of one Dag. `start` is where one of them names it, if any does."""

    def __init__(self, files: Sequence[str], dag_id: str) -> None:
        searched, self._index = _read(tuple(files))
        self.start = next((found[0] for found in self._index.get(dag_id, {}).values()), None)
        self._shared = tuple(map(Location, searched)) if len(searched) <= _MOST_SHARED else ()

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
def _read(files: tuple[str, ...]) -> tuple[list[str], dict[str, dict[str, list[Location]]]]:
    """The files that are worth searching, and the places of each key or id in them, by file."""
    searched = sorted(filter(_is_searched, files))
    index: dict[str, dict[str, list[Location]]] = defaultdict(dict)
    for file in (file for file in searched if file.endswith(_STRUCTURED)):
        for word, places in _definitions(file).items():
            index[word][file] = places
    return searched, index


def _is_searched(file: str) -> bool:
    try:
        return file.endswith(_STRUCTURED + _PLAIN) and not is_library(file) and Path(file).stat().st_size <= _LARGEST
    except OSError:
        return False


@functools.lru_cache(maxsize=32)
def _definitions(file: str) -> dict[str, list[Location]]:
    """The file's own name counts as one."""
    found = defaultdict(list)
    for number, line in enumerate(file_text(file).split("\n"), 1):
        for match in _DEFINED.finditer(line):
            group = match.lastindex or 0
            found[match[group]].append(Location(file, number, match.start(group) + 1, len(match[group])))
    found[Path(file).stem].append(Location(file, 1))
    return found
