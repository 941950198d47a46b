"""Writes a Python module with a typed `@task.stub` for each handler."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from coordinator.model.contract import Handler, Parameter
from coordinator.model.schema import SchemaView
from coordinator.render.stubs.annotations import ANYTHING, Annotations, Type, spell, typed_dict, typed_literal
from coordinator.render.stubs.syntax import (
    Namespace,
    class_name,
    docstring,
    function_name,
    is_plain_name,
    literal,
    quoted,
)

_LINE_LENGTH = 88
"""The default of ruff and black."""
_FROM_TYPING = (
    *("TYPE_CHECKING", "Annotated", "Any", "Literal", "NotRequired"),
    *("TypeAlias", "TypedDict", "TypeVar", "Unpack", "cast"),
)
_RESERVED = (
    *_FROM_TYPING,
    *("Arg", "Columns", "File", "MediaType", "OMITTED", "XComArg", "_T", "annotations", "task"),
    *("bool", "dict", "float", "int", "list", "str", "tuple"),
)
_ARG = """\
_T = TypeVar("_T")
# An argument is a literal or another task's result. At run time `Arg[T]` is `T`, which
# is what `coordinator check` compares with the handler.
if TYPE_CHECKING:
    Arg: TypeAlias = _T | XComArg
else:
    Arg = Annotated[_T, "argument"]"""
_OMITTED = """\
# Stands for a default that only the handler knows. It is never sent.
OMITTED: Any = None"""


@dataclass(frozen=True)
class Stub:
    handler: Handler
    file: str
    """The handler's, within its bundle."""
    queue: str | None = None


@dataclass(frozen=True)
class _Typed:
    stub: Stub
    parameters: dict[str, Type]
    returns: Type


def stub_module(dag_id: str | None, stubs: Sequence[Stub]) -> str:
    """With no Dag id, the stubs are those of named handlers."""
    names, annotations = Namespace(_RESERVED), Annotations()
    functions = {}
    # An id that is already a name keeps it, ahead of the ids that are made into names.
    for task_id in sorted((stub.handler.id.name for stub in stubs), key=lambda text: (not is_plain_name(text), text)):
        functions[task_id] = names.claim(function_name(task_id), f"{function_name(task_id)}_")
    typed = [_with_types(stub, annotations) for stub in sorted(stubs, key=lambda stub: stub.handler.id.name)]
    blocks = annotations.declare(names)
    for each in typed:
        blocks += _function(each, functions[each.stub.handler.id.name], names)
    body = "\n\n\n".join(blocks)
    return f"{_head(dag_id, body)}\n\n\n{body}\n"


def _with_types(stub: Stub, annotations: Annotations) -> _Typed:
    signature, task_id = stub.handler.signature, stub.handler.id.name
    parameters = {
        name: annotations.add(SchemaView.of(p.schema), name, task_id) for name, p in signature.parameters.items()
    }
    return _Typed(stub, parameters, annotations.add(SchemaView.of(signature.returns), f"{task_id} result", task_id))


def _head(dag_id: str | None, body: str) -> str:
    preamble = [text for name, text in {"Arg": _ARG, "OMITTED": _OMITTED}.items() if name in _words(body)]
    used = _words("\n".join([*preamble, body]))
    typing = [name for name in _FROM_TYPING if name in used]
    imports = f"from airflow.sdk import {'XComArg, ' * ('XComArg' in used)}task"
    if files := [name for name in ("Columns", "File", "MediaType") if name in used]:
        imports += f"\nfrom handler_sdk import {', '.join(files)}"
    owner = "the named handlers" if dag_id is None else f"Dag `{quoted(dag_id)[1:-1]}`"
    summary = f"The stubs of {owner}, from `coordinator stubs`. Regenerate; do not edit."
    parts = [
        f'"""{summary}"""',
        '# mypy: disable-error-code="empty-body"',
        "from __future__ import annotations",
        typing and _wrapped("from typing import ", typing, "", brackets_optional=True),
        imports,
        *preamble,
    ]
    return "\n\n".join(part for part in parts if part)


def _words(source: str) -> set[str]:
    """Strings count, since the functional form of a `TypedDict` quotes its annotations."""
    return set(re.findall(r"\w+", re.sub(r'(?m)^    """(?:\\.|[^\\])*?"""$', "", source)))


def _function(typed: _Typed, name: str, names: Namespace) -> list[str]:
    """The stub, after the `TypedDict` of its parameters that Python cannot name, if it has any."""
    stub, handler = typed.stub, typed.stub.handler
    parameters = handler.signature.parameters
    spelled = {key: "Any" if kind == ANYTHING else f"Arg[{spell(kind)}]" for key, kind in typed.parameters.items()}
    unnamed = {key: text for key, text in spelled.items() if not is_plain_name(key) or key == "self"}
    declared, has_default, blocks = [], False, []
    for key, parameter in ((key, parameter) for key, parameter in parameters.items() if key not in unnamed):
        if parameter.required and has_default and "*" not in declared:
            declared.append("*")
        default = "" if parameter.required else f" = {_default(parameter, typed.parameters[key])}"
        declared.append(f"{key}: {spelled[key]}{default}")
        has_default |= not parameter.required
    if unnamed:
        record = names.claim(class_name(f"{name} arguments"))
        blocks.append(typed_dict(record, unnamed, {key for key in unnamed if parameters[key].required}))
        declared.append(f"**{Namespace(parameters).claim('arguments')}: Unpack[{record}]")
    settings = [f"task_id={quoted(handler.id.name)}"] * (name != handler.id.name)
    if handler.id.dag_id is None and name != handler.id.name:
        settings.append(f'params={{"task_handler": {quoted(handler.id.name)}}}')
    settings += [f"queue={quoted(stub.queue)}"] if stub.queue else []
    lines = [
        _wrapped("@task.stub", settings, "") if settings else "@task.stub",
        _wrapped(f"def {name}", declared, f" -> {spell(typed.returns)}:"),
        docstring(_description(stub)),
    ]
    return [*blocks, "\n".join(lines)]


def _default(parameter: Parameter, kind: Type) -> str:
    """Never `...`, which Airflow cannot serialise."""
    if parameter.default is None:
        return "OMITTED"
    value = json.loads(parameter.default)
    return typed_literal(value, kind) or f"cast(Any, {literal(value)})"


def _description(stub: Stub) -> str:
    handler = stub.handler
    text = f"Handled by `{handler.signature.name}` in {stub.file}."
    group, _, own_id = handler.id.name.rpartition(".")
    if group and own_id and handler.id.dag_id is not None:
        text += f"\n\nInside the task group `{group}`, call it with `.override(task_id={own_id!r})`."
    return text


def _wrapped(before: str, items: list[str], after: str, *, brackets_optional: bool = False) -> str:
    """The trailing comma keeps a formatter from joining the lines again."""
    inside = ", ".join(items)
    line = f"{before}{inside if brackets_optional else f'({inside})'}{after}"
    if len(line) <= _LINE_LENGTH or not items:
        return line
    return "\n".join([f"{before}(", *(f"    {item}," for item in items), f"){after}"])
