"""Turns what a task is given into JSON that is the same in every process and holds no secret."""

import contextlib
import dataclasses
import enum
import functools
import inspect
import json
import logging
import math
import os
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta, tzinfo
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import attrs
from airflow.sdk import DAG, Asset, AssetAlias, BaseOperator, Param, TaskGroup, XComArg
from dateutil.relativedelta import relativedelta

from coordinator.airflow.compat import definitions, rendering
from coordinator.airflow.dags.call_sites import is_library
from coordinator.airflow.dags.functions import sources
from coordinator.airflow.preview.stand_ins import without_addresses
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.masking import MASK, Masker
from coordinator.model.preview import CLOSING, OPENING, digest_of, is_stand_in, stand_in
from coordinator.model.schedule import Period
from coordinator.readers.config.environment import masker_for
from coordinator.readers.python.digests import Code, CodeDigests

LONGEST_STORED = 256 * 1024
_MOST_PARTS = 100_000
_DEEPEST = 30
_DATA = (str, int, float, bool, list, tuple, dict)
_AS_TEXT = (Decimal, UUID, os.PathLike, relativedelta, tzinfo, re.Pattern, range)
_NO_SIGN_OF_AN_EDIT = (date, UUID, types.ModuleType, logging.Logger)
"""The classes of globals that come from the clock or from chance, or that say nothing."""
_PRIVATE = re.compile(r"^private_|(?:^|_)(?:pass|pwd)$", re.IGNORECASE)
"""A preview may end up in a pull request, so it hides more than a log does, such as Docker's `private_environment`."""
_NAMES_A_SECRET = ("conn_id", "_name", "_path", "_file")
_HIDDEN = re.compile(f"{OPENING}{re.escape(MASK)}[^{CLOSING}]*{CLOSING}")
"""The stand-in for a secret, or for what was made of one."""


@functools.cache
def masker() -> Masker:
    return masker_for(os.environ)


@functools.cache
def digests() -> CodeDigests:
    return CodeDigests(sources, [folder for folder in sys.path if not is_library(f"{folder}/")], _open_again)


@functools.cache
def _open_again(file: str) -> None:
    """The host notes which files each Dag's description opens, and describes it again when one of them changes."""
    with contextlib.suppress(OSError):
        Path(file).open("rb").close()


def begin_dag() -> None:
    """Forget what would hide from the host that this Dag too depends on a file."""
    _open_again.cache_clear()
    _digests.clear()
    digests().definitions.clear()


def plain(value: Any, name: str = "", longest: int | None = LONGEST_STORED) -> Any:
    """`name` is what the value is given as. A longer text is cut, and ends with a digest."""
    if value is None or type(value) in (bool, int):
        return value
    return _Converter(longest).convert(value, _is_secret(name), 0)


def portable_digest(value: Any) -> str:
    """Of a JSON value. It is the same in any copy of the repository, even if the value holds paths."""
    text = json.dumps(value, sort_keys=True)
    for path in _repositories():
        text = text.replace(path, "")
    return digest_of(text)


@functools.cache
def _repositories() -> list[str]:
    """As JSON writes them, from the inside. An earlier commit's files lie in the working tree, and may name it."""
    from coordinator.readers.bundles.gitignore import repository_of

    own = repository_of(Path.cwd()) or Path.cwd()
    return [json.dumps(str(path))[1:-1] for path in (own, repository_of(own.parent)) if path]


def code_of(value: Any) -> str:
    """The digest of a function, a method or a class, which is empty for a library's."""
    if inspect.ismethod(value):
        code = code_of(value.__func__)
        return code and f"{code}/{portable_digest(plain(value.__self__))}"
    if not isinstance(value, type) and not inspect.isfunction(value := inspect.unwrap(value)):
        return ""
    if value not in _digests:
        # It may use a value that holds itself.
        _digests[value] = ""
        _digests[value] = _code_of_class(value) if isinstance(value, type) else _code_of_function(value)
    return _digests[value]


_digests: dict[type | types.FunctionType, str] = {}


def _code_of_class(kind: type) -> str:
    files = ((getattr(sys.modules.get(base.__module__), "__file__", None), base.__name__) for base in kind.__mro__)
    if not (own := [(file, name) for file, name in files if file and not is_library(file)]):
        return ""
    starts = [code for file, name in own for code in digests().class_named(file, name)]
    return _with_values(starts, _globals_used_by(starts, {})) or digest_of([])


def _code_of_function(function: types.FunctionType) -> str:
    if is_library(file := function.__code__.co_filename):
        return ""
    starts = digests().function_at(file, function.__code__.co_firstlineno)
    visible = function.__globals__.copy()
    for name in function.__code__.co_freevars:
        visible.pop(name, None)
    return _with_values(starts, [*_values_held_by(function), *_globals_used_by(starts, {file: visible})])


def _with_values(starts: list[Code], used: Iterable[tuple[str, Any]]) -> str:
    """In two parts, so that a value from the clock does not hide an edit."""
    written, values = digests().digest(starts), [plain(value, name) for name, value in used]
    return f"{written}/{portable_digest(values)}" if values else written


def _values_held_by(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """Its defaults and its closure, which a factory or a loop may have supplied."""
    code, defaults = function.__code__, function.__defaults__ or ()
    named = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(defaults), strict=False)
    yield from (pair for pair in (*named, *(function.__kwdefaults__ or {}).items()) if pair[1] is not None)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:
            continue


def _globals_used_by(starts: list[Code], by_file: dict[str, dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Those that the source does not show, as when a file has supplied them. `by_file` has the globals at hand."""
    for file, name in digests().computed_globals(starts):
        if file not in by_file:
            modules = (vars(each) for each in list(sys.modules.values()) if type(each) is types.ModuleType)
            by_file[file] = next((names for names in modules if names.get("__file__") == file), {})
        if name in by_file[file] and not issubclass(type(value := by_file[file][name]), _NO_SIGN_OF_AN_EDIT):
            yield name, value


def _is_secret(name: str) -> bool:
    return bool(_PRIVATE.search(name) or masker().names.is_sensitive(name)) and not name.lower().endswith(
        _NAMES_A_SECRET
    )


class _Converter:
    def __init__(self, longest: int | None) -> None:
        self._longest = longest
        self._parts = 0
        self._within: set[int] = set()

    def convert(self, value: Any, is_secret: bool, depth: int) -> Any:
        self._parts += 1
        if isinstance(value, enum.Enum):
            value = value.value
        if isinstance(value, str):
            return self._text(str.__str__(value), is_secret)
        if value is None or type(value) in (bool, int):
            return value
        if isinstance(value, int | float):
            return float(value) if math.isfinite(value) else str(value)
        if depth > _DEEPEST or self._parts > _MOST_PARTS or id(value) in self._within:
            return "..."
        self._within.add(id(value))
        try:
            if isinstance(value, dict):
                return self._mapping(value, is_secret, depth + 1)
            if isinstance(value, list | tuple | set | frozenset):
                items = [self.convert(item, is_secret, depth + 1) for item in value]
                return items if isinstance(value, list | tuple) else sorted(items, key=json.dumps)
            return self.convert(_simpler(value), is_secret, depth + 1)
        finally:
            self._within.remove(id(value))

    def _text(self, text: str, is_secret: bool) -> str:
        if is_secret and text and not is_stand_in(text):
            return MASK
        text = masker().mask(without_addresses(_HIDDEN.sub(MASK, text)))
        if self._longest and len(text) > self._longest:
            return f"{text[: self._longest]}\n... {portable_digest(text)}"
        return text

    def _mapping(self, value: dict[Any, Any], is_secret: bool, depth: int) -> dict[str, Any]:
        """A pod's environment has each name beside its value."""
        converted = {}
        for key, item in value.items():
            name = self.convert(key, False, depth)
            name = name if isinstance(name, str) else json.dumps(name)
            known_as = value["name"] if name == "value" and type(value.get("name")) is str else name
            converted[name] = self.convert(item, is_secret or _is_secret(known_as), depth)
        return converted


def _simpler(value: Any) -> Any:
    """One step towards JSON. It calls none of the user's code."""
    match value:
        case date() | time():
            return value.isoformat()
        case timedelta():
            return str(Period(value.total_seconds()))
        case bytes():
            return value.decode(errors="backslashreplace")
        case definitions.LiteralValue():
            return value.value
        case XComArg():
            return stand_in(name_of_output(value))
        case definitions.MappedArgument():
            return stand_in(f"each {rendering.name_of_item(value)}")
        case definitions.DagParam():
            return stand_in(f"params.{rendering.name_of_param(value)}")
        case Param():
            return {"default": value.value, **value.schema} if value.schema else value.value
        case Asset():
            return value.name if value.name == value.uri else f"{value.name} ({value.uri})"
        case AssetAlias() | definitions.AssetRef():
            return getattr(value, "name", None) or getattr(value, "uri", None)
        case DAG() | BaseOperator() | definitions.MappedOperator() | TaskGroup():
            return getattr(value, "node_id", None) or value.dag_id
        case functools.partial():
            return {"function": value.func, "args": value.args, **value.keywords}
        case types.ModuleType():
            return value.__name__
        case Mapping() if type(value).__module__.startswith("airflow.") and hasattr(value, "get_param"):
            return {name: value.get_param(name) for name in value}
    if value is definitions.NOTSET:
        return None
    if isinstance(value, _AS_TEXT):
        return str(value)
    if isinstance(value, type) or inspect.isroutine(value):
        return stand_in(f"code {code}") if (code := code_of(value)) else getattr(value, "__qualname__", "")
    return _object(value)


def name_of_output(output: Any) -> str:
    if isinstance(output, definitions.PlainXComArg):
        return f"xcom {output.operator.task_id}" + ("" if output.key == RETURN_VALUE else f".{output.key}")
    if isinstance(output, definitions.MapXComArg):
        return f"{name_of_output(output.arg)}.map({', '.join(map(str, plain(output.callables)))})"
    verb = "zip" if isinstance(output, definitions.ZipXComArg) else "concat"
    return f"{verb}({', '.join(map(name_of_output, output.args))})"


def _object(value: Any) -> Any:
    """Its fields if it is a record, the user's or Airflow's. Any other, such as a client, is only named."""
    kind, code = type(value), code_of(type(value))
    if hasattr(kind, "openapi_types"):
        return {name: part for name in kind.openapi_types if (part := getattr(value, name)) is not None}
    if attrs.has(kind):
        names = [each.name for each in attrs.fields(kind)]
    elif dataclasses.is_dataclass(kind):
        names = [each.name for each in dataclasses.fields(kind)]
    elif code or kind.__module__.startswith("airflow.") or hasattr(kind, "model_fields"):
        names = list(getattr(value, "__dict__", ()))
    else:
        return kind.__name__
    parts = {name: inspect.getattr_static(value, name, None) for name in names}
    private = {name: parts.pop(name) for name in names if name.startswith("_")}
    if code and (data := {name: part for name, part in private.items() if type(part) in _DATA}):
        code = f"{code}/{portable_digest(plain(data))}"
    parts = {n: getattr(value, n, None) if inspect.ismemberdescriptor(part) else part for n, part in parts.items()}
    return {"class": stand_in(f"code {code}") if code else kind.__name__} | {
        name: part for name, part in parts.items() if part is not None
    }
