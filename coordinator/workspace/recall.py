"""Answers an edit to a Python file quickly, by recalling what the other files gave instead of importing them again.

What a file registers can depend on any other, so such an answer is provisional, and a whole load must follow it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from coordinator.hosts.local.spec import PythonHostSpec
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.bundles.mentions import any_word, file_mentions
from coordinator.readers.bundles.snapshot import file_stamp
from coordinator.workspace.checked import FoundDag

Stamps = dict[str, tuple[int, ...]]


@dataclass
class Loaded:
    """What loading some files gave."""

    handlers: list[Handler] = field(default_factory=list)
    dags: list[FoundDag] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    dag_diagnostics: list[Diagnostic] = field(default_factory=list)
    imported_files: set[str] = field(default_factory=set)

    def besides(self, known: "Loaded") -> "Loaded":
        """A file of one may have imported a file of the other, so both may have the same handler or Dag."""
        handlers = {(handler.id, handler.location) for handler in known.handlers}
        dags = {(found.dag.dag_id, found.dag.location) for found in known.dags}
        return replace(
            self,
            handlers=[each for each in self.handlers if not handlers or (each.id, each.location) not in handlers],
            dags=[found for found in self.dags if (found.dag.dag_id, found.dag.location) not in dags],
        )

    def add(self, other: "Loaded") -> None:
        self.handlers += other.handlers
        self.dags += other.dags
        self.diagnostics += other.diagnostics
        self.dag_diagnostics += other.dag_diagnostics
        self.imported_files |= other.imported_files

    def without(self, files: set[str]) -> "Loaded":
        return Loaded(
            [handler for handler in self.handlers if handler.loaded_by not in files],
            [found for found in self.dags if str(found.loaded_by) not in files],
            [diagnostic for diagnostic in self.diagnostics if diagnostic.file not in files],
            [diagnostic for diagnostic in self.dag_diagnostics if diagnostic.file not in files],
            set(self.imported_files),
        )


class Memory(msgspec.Struct, frozen=True):
    """One Python host at the last load."""

    spec: PythonHostSpec
    stamps: Stamps
    loaded: Loaded
    is_provisional: bool

    def touched(self, spec: PythonHostSpec, stamps: Stamps, most_bytes: int) -> set[str] | None:
        """The files that have been edited since, and those that may import them. None if all must be imported."""
        if spec.with_files(()) != self.spec.with_files(()):
            return None
        edited = {file for file in stamps.keys() | self.stamps.keys() if stamps.get(file) != self.stamps.get(file)}
        edited |= set(map(str, spec.files)) ^ set(map(str, self.spec.files))
        if not edited and not self.is_provisional:
            return None
        touched, newest = set(edited), edited
        while newest:
            names = any_word(map(_module_name, newest))
            newest = {file for file in stamps.keys() - touched if file_mentions(Path(file), names, most_bytes)}
            touched |= newest
        return None if touched.issuperset(map(str, spec.files)) else touched


def stamps_of(files: Iterable[Path | str]) -> Stamps:
    return {file: file_stamp(file) for file in map(str, files)}


def _module_name(file: str) -> str:
    path = Path(file)
    return path.parent.name if path.stem == "__init__" else path.stem
