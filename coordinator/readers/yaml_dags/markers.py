"""Resolves the `$x`, `$t`, `$f` and `$const` markers in the values of `run:` and `with:`."""

import codecs
from pathlib import Path

from coordinator.model.dag import RETURN_VALUE, Output, Template
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.yaml_nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty
from coordinator.readers.files import Files
from coordinator.readers.yaml_dags.budget import Budget
from coordinator.readers.yaml_dags.findings import Findings, wrong
from coordinator.readers.yaml_dags.options import text

MARKERS = {"$x": "$x", "$xcom": "$x", "$t": "$t", "$template": "$t", "$f": "$f", "$file": "$f", "$const": "$const"}


class Included(str):
    """Text that `$f` read from a file."""

    __slots__ = ()


class Markers:
    """One for each Dag file. A marker becomes a scalar whose value is an `Output`, a `Template` or `Included`."""

    def __init__(self, folder: Path, budget: Budget, findings: Findings, files: Files) -> None:
        self.files: dict[Path, Included | None] = {}
        """Every file that was asked for, read or not."""
        self._folder = folder
        self._reader = files
        self._budget = budget
        self._findings = findings

    def resolve(self, node: Node) -> Node:
        if isinstance(node, Scalar):
            return node
        if isinstance(node, Sequence):
            return Sequence(tuple(map(self.resolve, node.items)), node.location)
        entries = self._findings.entries(node, "a value")
        for key, entry in entries.items():
            if key in MARKERS and len(entries) == 1:
                return self._marker(MARKERS[key], entry.value, node)
            if key.startswith("$"):
                problem = "must be the only key of its mapping" if key in MARKERS else "is not a marker"
                hint = self._findings.suggest(key, MARKERS) if key not in MARKERS else None
                hint = hint or "to pass it as data, wrap the mapping in `$const`"
                raise DiagnosticError(Code.INVALID_DAG, f"`{key}` {problem}", entry.key.location, hint)
        return Mapping({k: Entry(entry.key, self.resolve(entry.value)) for k, entry in entries.items()}, node.location)

    def _marker(self, marker: str, target: Node, whole: Node) -> Node:
        if marker == "$const":
            return target
        if marker == "$f":
            return Scalar(self._include(target), target.location)
        if marker == "$x":
            return self._output(target)
        if isinstance(target, Mapping) and [MARKERS.get(key) for key in target.entries] == ["$f"]:
            source = str(self._include(next(iter(target.entries.values())).value))
        else:
            source = text(target, "`$t`")
        return Scalar(Template(source), whole.location)

    def _output(self, target: Node) -> Scalar:
        if not isinstance(target, Mapping):
            return Scalar(Output(text(target, "the task of `$x`")), target.location)
        entries = self._findings.entries(target, "`$x`")
        if "task" not in entries or entries.keys() - {"task", "key"}:
            raise wrong("`$x`", "a task's id, or a mapping with `task` and perhaps `key`", target)
        task = entries["task"].value
        has_key = "key" in entries and not is_empty(entries["key"].value)
        key = text(entries["key"].value, "`key`") if has_key else RETURN_VALUE
        return Scalar(Output(text(task, "`task`"), key), task.location)

    def _include(self, target: Node) -> Included:
        content = self._read(target)
        self._budget.spend(target, characters=len(content))
        return content

    def _read(self, target: Node) -> Included:
        name, limits = text(target, "`$f`"), self._budget.limits
        try:
            path = self._folder / name
            if (known := self.files.get(path)) is not None:
                return known
            if not path.resolve().is_relative_to(self._folder.resolve()):
                raise ValueError("it is outside the Dag file's folder")
            self.files[path] = None
            if path.exists() and not path.is_file():
                raise ValueError("it is not a file")
            data = self._reader.read(path, limits.max_file_bytes + 1)
            if len(data) > limits.max_file_bytes:
                message = f"`{name}` has more bytes than {limits.cite('max_file_bytes')}"
                raise DiagnosticError(Code.LIMIT_EXCEEDED, message, target.location)
            content = self.files[path] = Included(data.decode())
        except (OSError, ValueError, RuntimeError) as error:
            cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else getattr(error, "strerror", error)
            raise DiagnosticError(
                Code.UNREADABLE_FILE, f"`$f` cannot read `{name}`: {cause}", target.location
            ) from None
        if data.startswith(codecs.BOM_UTF8):
            message = f"`{name}` starts with a byte order mark, which Airflow keeps in the text"
            self._findings.add(Diagnostic(Code.AMBIGUOUS_YAML, message, target.location, "save it without one"))
        return content
