"""Checks a value that is written in the Dag against the schema of the parameter that takes it."""

import functools
import json
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec

from coordinator.model.contract import Schema
from coordinator.model.diagnostics import Location
from coordinator.model.masking import MASK, SensitiveNames
from coordinator.model.schema import ANY, SchemaView, Variant, json_type
from coordinator.model.wording import Suggestion, clipped, did_you_mean, near_miss
from coordinator.model.yaml_nodes import Mapping, Node, Scalar, Sequence

if TYPE_CHECKING:
    from jsonschema.exceptions import ValidationError

_LARGEST_CHECKED = 200_000
"""In characters of JSON. jsonschema is slow, and the SDK checks a larger value when the task runs."""
_MOST_VIOLATIONS = 10
_CHECKED_FORMATS = {"date": "date", "date-time": "datetime", "time": "time", "duration": "timedelta", "uuid": "uuid"}
"""With pydantic's name for each."""

Path = tuple[str | int, ...]


class Violation(msgspec.Struct, frozen=True):
    path: Path
    problem: str
    """Completes a sentence that starts with the value's name."""
    hint: str | None = None
    is_certain: bool = True
    is_secret: bool = False
    wants_text: bool = False

    @property
    def steps(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)


def violations(
    name: str, value: Any, schema: Schema, names: SensitiveNames, *, is_param: bool = False
) -> list[Violation]:
    """`name` is the argument's or the param's, by which `names` says whether the value may be shown.

    An argument is judged as the SDKs judge it, and a param as Airflow does.
    """
    if schema is True or _plainly_fits(value, schema):
        return []
    try:
        if len(json.dumps(value)) > _LARGEST_CHECKED:
            return []
        errors = list(islice(_validator(json.dumps(schema), is_param).iter_errors(value), _MOST_VIOLATIONS))
    except Exception:  # The schema is at fault: a foreign pattern, a remote `$ref`, or one that loops.
        return []
    found = [_violation(name, _most_telling(error), schema, names) for error in errors]
    return list(dict.fromkeys(found)) or list(_ignored_keys(value, SchemaView.of(schema), ()))


def node_at(node: Node, path: Path) -> Node:
    for step in path:
        if isinstance(node, Mapping) and step in node.entries:
            node = node.entries[step].value
        elif isinstance(node, Sequence) and isinstance(step, int):
            node = node.items[step]
    return node


def locate(node: Node | None, violation: Violation, otherwise: Location) -> tuple[Location, str | None]:
    """The place of a misfit, and its hint. Where YAML guessed a type, quotes are the likely cure."""
    if node is None:
        return otherwise, violation.hint
    part = node_at(node, violation.path)
    if isinstance(part, Scalar) and part.unquoted and violation.wants_text:
        quoted = f'"{part.unquoted}"'
        hint = "put it in quotes" if violation.is_secret else Suggestion.of(f"write {quoted}", part.unquoted, quoted)
        return part.location, hint
    return part.location, violation.hint


def _plainly_fits(value: Any, schema: Schema) -> bool:
    """Most arguments are like this, and importing jsonschema takes a tenth of a second."""
    if not isinstance(schema, dict) or schema.keys() - {"type", "title", "description", "default", "$schema"}:
        return False
    return schema.get("type") in (json_type(value), None) or (schema["type"], type(value)) == ("number", int)


@functools.lru_cache(maxsize=4096)
def _validator(schema: str, is_param: bool) -> Any:
    import jsonschema
    import referencing

    kind, formats = (jsonschema.Draft202012Validator, jsonschema.FormatChecker()) if is_param else _dialect()
    # An empty registry, because the default one fetches a remote `$ref`.
    return kind(json.loads(schema), format_checker=formats, registry=referencing.Registry())


@functools.cache
def _dialect() -> tuple[Any, Any]:
    """JSON Schema as the SDKs apply it: 2.0 is not an integer, and a set takes a list with repeats."""
    import jsonschema

    base = jsonschema.Draft202012Validator
    types = base.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    formats = jsonschema.FormatChecker(())
    for name in _CHECKED_FORMATS:
        formats.checks(name, ValueError)(functools.partial(_has_format, name))
    formats.checks("file")(lambda value: not isinstance(value, dict) or "$file" in value)
    keywords = {"uniqueItems": lambda *_: (), "oneOf": base.VALIDATORS["anyOf"]}
    for keyword in ("properties", "required", "additionalProperties"):
        keywords[keyword] = functools.partial(_with_aliases, base.VALIDATORS[keyword])
    return jsonschema.validators.extend(base, keywords, type_checker=types), formats  # type: ignore[no-untyped-call]


def _has_format(name: str, value: Any) -> bool:
    """Raises `ValueError` if it does not. The parser is the Python SDK's, the most lenient of them."""
    from pydantic_core import SchemaValidator

    if isinstance(value, str):
        kind: Any = {"type": _CHECKED_FORMATS[name]}
        SchemaValidator(kind).validate_json(json.dumps(value), strict=True)
    return True


def _with_aliases(check: Any, validator: Any, setting: Any, value: Any, schema: dict[str, Any]) -> Any:
    """Applies a keyword to a record as if each field were written under its first name."""
    if isinstance(value, dict) and "x-aliases" in schema:
        record, value = Variant("object", schema, True), dict(value)
        for field in record.fields:
            if key := next((key for key in record.keys_of(field) if key in value), None):
                value[field] = value.pop(key)
    return check(validator, setting, value, schema)


def _most_telling(error: "ValidationError") -> "ValidationError":
    """Within a union, the fault of the only branch that has the value's own type."""
    while error.context:
        wrong_type = {e.relative_schema_path[0] for e in error.context if e.validator == "type" and not e.relative_path}
        rest = [e for e in error.context if e.relative_schema_path[0] not in wrong_type]
        if len({e.relative_schema_path[0] for e in rest}) != 1:
            break
        error = rest[0]
    return error


def _violation(owner: str, error: "ValidationError", root: Schema, names: SensitiveNames) -> Violation:
    path, value, shape = tuple(error.absolute_path), error.instance, SchemaView(error.schema, root)
    is_secret = any(names.is_sensitive(str(step)) for step in (owner, *path))
    shown = MASK if is_secret else clipped(json.dumps(names.redact(value), ensure_ascii=False), 60)
    fields = [key for branch in shape.branches() for key in branch.field_names]
    if error.validator == "required" and isinstance(value, dict):
        missing = next(name for name in error.validator_value if error.message.startswith(repr(name)))  # type: ignore[union-attr]
        similar = near_miss(missing, value.keys() - set(fields))
        return Violation(path, f"lacks the required field `{missing}`", similar and f"`{similar}` may be a misspelling")
    if error.validator == "additionalProperties" and isinstance(value, dict):
        extra = next((name for name in value if name not in fields), None)
        if extra is None:
            return Violation(path, "gives one field under two of its names")
        return Violation((*path, extra), f"is not a field of {shape.name()}", did_you_mean(extra, fields))
    if error.validator in ("type", "enum", "const", "anyOf", "oneOf", "format"):
        choices = [v for branch in shape.branches() for v in branch.values or () if isinstance(v, str)]
        hint = did_you_mean(value, choices) if isinstance(value, str) else None
        wants_text = any(variant.type == "string" and variant.values is None for variant in shape.branches())
        return Violation(path, f"is {shown}, not {shape.name()}", hint, is_secret=is_secret, wants_text=wants_text)
    return Violation(path, f"is {shown}, which fails `{error.validator}: {clipped(json.dumps(error.validator_value))}`")


def _ignored_keys(value: Any, shape: SchemaView, path: Path) -> Iterator[Violation]:
    """A misspelt optional field is valid, and is dropped in silence."""
    branches = [branch for branch in shape.branches() if branch.type in (json_type(value), ANY)]
    if len(branches) != 1 or branches[0].type == ANY:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _ignored_keys(item, branches[0].part("items"), (*path, index))
    elif isinstance(value, dict):
        fields, names = branches[0].fields, branches[0].field_names
        absent = [key for key, name in names.items() if value.keys().isdisjoint(branches[0].keys_of(name))]
        for key, item in value.items():
            if key in names:
                yield from _ignored_keys(item, fields[names[key]], (*path, key))
            elif hint := did_you_mean(str(key), absent):
                yield Violation((*path, key), f"is not a field of {shape.name()}, and will be ignored", hint, False)
