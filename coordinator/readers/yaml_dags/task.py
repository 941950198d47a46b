"""Reads one task of a YAML Dag."""

import keyword
import math
import unicodedata
from collections.abc import Collection, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from coordinator.model.ambiguous_yaml import ambiguous_scalars
from coordinator.model.dag import (
    RETURN_VALUE,
    Argument,
    ClassCall,
    Constant,
    Kind,
    Output,
    Task,
    Template,
    Unsendable,
    Value,
    scheduling,
)
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.masking import SensitiveNames
from coordinator.model.yaml_nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty, plain, scalars
from coordinator.readers.yaml_dags.findings import Findings, wrong
from coordinator.readers.yaml_dags.markers import MARKERS, Included, Markers
from coordinator.readers.yaml_dags.options import REFUSED, TASK_OPTIONS, Reader, names, text
from handler_sdk._protocol import CONTEXT_KEYS

_STRUCTURE = ("id", "needs", "extends", "run", "uses", "with")


class _Value(msgspec.Struct, frozen=True):
    """An argument's value with its markers resolved."""

    node: Node
    plain: Any
    outputs: tuple[Scalar, ...] = ()
    is_marked: bool = False
    obstacle: tuple[str, Location] | None = None
    """Why a handler cannot be given it, and where."""


class TaskReader:
    def __init__(self, markers: Markers, findings: Findings, sensitive_names: SensitiveNames) -> None:
        self._sensitive_names = sensitive_names
        self._markers = markers
        self._findings = findings

    def read(self, task_id: str, location: Location, keys: dict[str, Entry]) -> tuple[Task, list[Scalar]]:
        """The task, and each place where it names another task."""
        options = self.options(keys, TASK_OPTIONS, _STRUCTURE, "a task")
        task = Task(task_id, Kind.EMPTY, location, options=options, **scheduling(options.get))
        given = {key: keys[key] for key in _STRUCTURE if key in keys and not is_empty(keys[key].value)}
        references: list[Scalar] = []
        with self._findings.catching():
            references += names(keys["needs"].value, "`needs`") if "needs" in keys else ()
        with self._findings.catching():
            task = self._with_body(task, keys, given, references)
        upstream = tuple(dict.fromkeys(reference.value for reference in references))
        return replace(task, upstream=upstream), references

    def options(
        self, keys: dict[str, Entry], readers: dict[str, Reader], structure: Collection[str], owner: str
    ) -> dict[str, Any]:
        """The arguments that go to Airflow as they are, for a task or for a Dag."""
        options = {}
        for key, entry in keys.items():
            if key in readers:
                with self._findings.catching():
                    options[key] = self._option(key, entry.value, readers[key])
            elif key not in structure:
                hint = REFUSED.get(key) or self._findings.suggest(key, [*readers, *structure])
                if "uses" in keys or "run" in keys:
                    hint = hint or f"an argument goes under `{'with' if 'uses' in keys else 'run'}`"
                self._findings.add(
                    Diagnostic(Code.UNKNOWN_KEY, f"{owner} has no key `{key}`", entry.key.location, hint)
                )
        return options

    def _option(self, key: str, node: Node, reader: Reader) -> Any:
        value = reader(node, f"`{key}`")
        for marker in (name for name in _keys_within(node) if name.value in MARKERS):
            message = f"`{marker.value}` only works under `run` and `with`, not under `{key}`"
            self._findings.add(Diagnostic(Code.INVALID_DAG, message, marker.location))
        if key == "params" and isinstance(node, Mapping):
            for name, entry in self._findings.entries(node, "`params`").items():
                self._check_param(name, entry.value)
        return value

    def _check_param(self, name: str, node: Node) -> None:
        for warning in ambiguous_scalars(node, "param", name, self._sensitive_names):
            self._findings.add(warning)
        for scalar in scalars(node):
            if what := _obstacle(scalar, is_whole=True):
                self._findings.add(Diagnostic(Code.INVALID_DAG, f"the param `{name}` is {what}", scalar.location))

    def _with_body(self, task: Task, keys: dict[str, Entry], given: dict[str, Entry], references: list[Scalar]) -> Task:
        if "run" in given and "uses" in given:
            message = f"`{task.task_id}` has both `run` and `uses`"
            hint = "`run` makes a stub and `uses` an operator; keep one"
            raise DiagnosticError(Code.INVALID_DAG, message, given["uses"].key.location, hint)
        if "with" in keys and self._findings.entries(keys["with"].value, "`with`") and "uses" not in given:
            hint = "a stub's arguments go under `run`" if "run" in keys else "add `uses`, naming an operator"
            message = f"`{task.task_id}` has `with` but no `uses`"
            self._findings.add(Diagnostic(Code.INVALID_DAG, message, given["with"].key.location, hint))
        if "run" in given:
            if "retries" in task.options and isinstance(plain(retries := keys["retries"].value), str):
                self._findings.add(wrong("`retries`", "a whole number", retries, "leave out the quotes").diagnostic)
            return self._stub(task, given["run"].value, references)
        if "uses" in given:
            return self._operator(task, given, references)
        if "run" in keys:
            message = f"`run:` has nothing after it, so `{task.task_id}` is an empty task and no handler runs"
            hint = "write `run: {}` for a stub with no arguments"
            self._findings.add(Diagnostic(Code.AMBIGUOUS_YAML, message, keys["run"].key.location, hint))
        return task

    def _stub(self, task: Task, run: Node, references: list[Scalar]) -> Task:
        arguments = {}
        for name, entry in self._findings.entries(run, "`run`").items():
            if problem := _bad_name(name):
                message = f"`{name}` cannot name an argument: {problem}"
                self._findings.add(Diagnostic(Code.UNSUPPORTED_ARGUMENT, message, entry.key.location))
                continue
            value = self._value(entry.value, references)
            source: Value = Constant(value.plain, value.node)
            location = value.node.location
            if value.obstacle:
                source, location = Unsendable(value.obstacle[0]), value.obstacle[1]
            elif isinstance(value.plain, Output) and _names_a_key(entry.value):
                source = Unsendable("an XCom with a `key`; leave the key out")
            elif isinstance(value.plain, Output):
                source = value.plain
            arguments[name] = Argument(source, entry.key.location, location)
        return replace(task, kind=Kind.STUB, arguments=arguments)

    def _operator(self, task: Task, given: dict[str, Entry], references: list[Scalar]) -> Task:
        classpath = text(given["uses"].value, "`uses`")
        entries = self._findings.entries(given["with"].value, "`with`") if "with" in given else {}
        values = {name: self._value(entry.value, references) for name, entry in entries.items()}
        for name, entry in entries.items():
            if name in TASK_OPTIONS or name in ("task_id", "dag", "task_group", "default_args"):
                hint = "move it out of `with`" if name in TASK_OPTIONS else REFUSED.get(name)
                message = f"`{name}` is not an argument for `with`"
                self._findings.add(Diagnostic(Code.UNKNOWN_KEY, message, entry.key.location, hint))
            for warning in ambiguous_scalars(values[name].node, "argument", name, self._sensitive_names, _is_flag):
                self._findings.add(warning)
        call = ClassCall(
            classpath,
            {name: value.plain for name, value in values.items()},
            given["uses"].value.location,
            {name: entry.key.location for name, entry in entries.items()},
            frozenset(name for name, value in values.items() if value.is_marked),
        )
        outputs = [output for value in values.values() for output in value.outputs]
        keyed = tuple((output.value, output.location) for output in outputs if output.value.key != RETURN_VALUE)
        return replace(task, kind=Kind.OPERATOR, call=call, keyed_reads=keyed, operator=classpath.rpartition(".")[2])

    def _value(self, written: Node, references: list[Scalar]) -> _Value:
        try:
            node = self._markers.resolve(written)
        except DiagnosticError as error:
            self._findings.add(error.diagnostic)
            return _Value(written, None, obstacle=("", written.location))
        parts = list(scalars(node))
        outputs = tuple(part for part in parts if isinstance(part.value, Output))
        references += (Scalar(output.value.task_id, output.location) for output in outputs)
        return _Value(
            node,
            plain(node),
            outputs,
            any(isinstance(part.value, Output | Template | Included) for part in parts),
            next(((what, part.location) for part in parts if (what := _obstacle(part, part is node))), None),
        )


def _is_flag(scalar: Scalar) -> bool:
    """With no signature to go by, a lower-case `yes` is taken to be meant as a flag."""
    return isinstance(scalar.value, bool) and (scalar.unquoted or "").islower()


def _names_a_key(marker: Node) -> bool:
    """Airflow refuses even `key: return_value` for a stub."""
    return any(isinstance(target, dict) and target.get("key") is not None for target in plain(marker).values())


def _keys_within(node: Node) -> Iterator[Scalar]:
    if isinstance(node, Sequence):
        for item in node.items:
            yield from _keys_within(item)
    elif isinstance(node, Mapping):
        for entry in node.entries.values():
            yield entry.key
            yield from _keys_within(entry.value)


def _bad_name(name: str) -> str | None:
    if name in CONTEXT_KEYS:
        return "it is a key of the context"
    if not name.isidentifier() or keyword.iskeyword(name) or not unicodedata.is_normalized("NFKC", name):
        return "it must be a valid Python name, and not a keyword"
    if name in ("self", "__debug__"):
        return "it has a meaning of its own in Python"
    return None


def _obstacle(scalar: Scalar, is_whole: bool) -> str | None:
    match value := scalar.value:
        case Template():
            return "a template (`$t`)"
        case Output() if value.key != RETURN_VALUE:
            return f"the XCom `{value.key}` of `{value.task_id}`"
        case Output():
            return None if is_whole else f"a literal with the result of `{value.task_id}` inside it"
        case float() if not math.isfinite(value):
            return f"`{scalar.unquoted or value}`, which is not a JSON number"
        case str() | int() | float() | None:
            return None
    if scalar.unquoted:
        return f'the unquoted {type(value).__name__} {scalar.unquoted}, which is not JSON (write "{scalar.unquoted}")'
    return f"{type(value).__name__}, which is not JSON"
