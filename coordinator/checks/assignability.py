"""Says whether every value of one JSON Schema is accepted by another.

A false alarm is worse than a miss, since real values are checked again when a task runs. So whatever
cannot be decided is `UNKNOWN`, which is reported no more than `FITS` is.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any

import msgspec
from msgspec.structs import replace

from coordinator.model.columns import disagreements
from coordinator.model.schema import ANY, SchemaView, Variant, covers_media_type
from coordinator.model.wording import near_miss

_UNDERSTOOD = frozenset(
    {"type", "enum", "const", "items", "prefixItems", "properties", "required", "additionalProperties"}
    | {
        "title",
        "description",
        "default",
        "examples",
        "deprecated",
        "$defs",
        "definitions",
        "$schema",
        "$id",
        "x-decimal",
    }
)
_DISTINCT_FORMATS = frozenset({"date", "date-time", "time", "duration", "uuid"})


class Level(IntEnum):
    FITS = 0
    UNKNOWN = 1
    SOMETIMES = 2
    NEVER = 3


class Fit(msgspec.Struct, frozen=True):
    level: Level
    problem: str = ""
    path: str = ""
    """Where in the value the problem is, such as `[].total`."""
    hint: str | None = None

    def under(self, step: str) -> "Fit":
        return replace(self, path=step + self.path) if self.problem else self


FITS = Fit(Level.FITS)
UNKNOWN = Fit(Level.UNKNOWN)


class TypeComparer:
    """Remembers each pair of schemas, which also ends recursion."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], tuple[Fit, SchemaView, SchemaView]] = {}

    def fit(self, produced: SchemaView, wanted: SchemaView) -> Fit:
        try:
            return self._shapes(produced, wanted)
        except RecursionError:
            self._known.clear()
            return UNKNOWN

    def _shapes(self, produced: SchemaView, wanted: SchemaView) -> Fit:
        key = id(produced.schema), id(wanted.schema)
        if key not in self._known:
            # The shapes are kept so that their ids stay theirs. A pair met again inside itself adds nothing new.
            self._known[key] = UNKNOWN, produced, wanted
            self._known[key] = self._unions(produced, wanted), produced, wanted
        return self._known[key][0]

    def _unions(self, produced: SchemaView, wanted: SchemaView) -> Fit:
        options = wanted.branches()
        fits = [self._into_any(branch, options, wanted) for branch in produced.branches()]
        if not fits or not options:
            return UNKNOWN
        worst = _worst(fits)
        if worst.level is Level.NEVER and any(fit.level is not Level.NEVER for fit in fits):
            return replace(worst, level=Level.SOMETIMES)
        return worst

    def _into_any(self, branch: Variant, options: list[Variant], wanted: SchemaView) -> Fit:
        if any(option.type == ANY and option.schema.keys() <= _UNDERSTOOD for option in options):
            return FITS
        if branch.type == ANY or any(option.type == ANY for option in options):
            return UNKNOWN
        numbers = {"integer", "number"}
        options = [o for o in options if o.type == branch.type or {o.type, branch.type} == numbers]
        if not options:
            return Fit(Level.NEVER, f"{branch.name()} is not {wanted.name()}")
        values = (True, False) if branch.type == "boolean" and branch.values is None else branch.values
        if values is not None:
            return _values(values, options, wanted)
        return min((self._branches(branch, option) for option in options), key=lambda fit: fit.level)

    def _branches(self, produced: Variant, wanted: Variant) -> Fit:
        fits = [_restrictions(wanted)]
        if wanted.values is not None and wanted.type != "null":
            return UNKNOWN
        if (produced.type, wanted.type) == ("number", "integer"):
            return Fit(Level.SOMETIMES, "float is not always int")
        if produced.is_file or wanted.is_file:
            return _files(produced, wanted)
        if produced.type == "string":
            fits.append(_formats(produced, wanted))
        elif produced.type == "array":
            fits += self._arrays(produced, wanted)
        elif produced.type == "object":
            fits += self._objects(produced, wanted)
        return _worst(fits)

    def _arrays(self, produced: Variant, wanted: Variant) -> Iterator[Fit]:
        has, wants = produced.positions, wanted.positions
        is_fixed = has and produced.schema.get("maxItems") == len(has)
        if is_fixed and wants and wanted.schema.get("minItems") == wanted.schema.get("maxItems") != len(has):
            yield Fit(Level.NEVER, f"{produced.name()} is not {wanted.name()}")
        for index in range(len(has) if is_fixed else max(len(has), len(wants))):
            item = has[index] if index < len(has) else produced.part("items")
            yield self._shapes(item, wants[index] if index < len(wants) else wanted.part("items")).under(f"[{index}]")
        if not is_fixed:
            yield self._shapes(produced.part("items"), wanted.part("items")).under("[]")

    def _objects(self, produced: Variant, wanted: Variant) -> Iterator[Fit]:
        has, wants, required = produced.fields, wanted.fields, set(wanted.required)
        always, rest = set(produced.required), produced.part("additionalProperties")
        read = {name: key for name in wants for key in reversed(wanted.keys_of(name)) if key in has}
        names = {key: name for name, key in read.items()}
        for key, field in has.items():
            name = names.get(key, key)
            if name not in wants and wanted.is_closed:
                level = Level.NEVER if key in always else Level.SOMETIMES
                yield Fit(level, f"{wanted.name()} refuses the extra field `{key}`")
            yield self._shapes(field, wants.get(name) or wanted.part("additionalProperties")).under(f".{key}")
            if name in required and always.isdisjoint(wanted.keys_of(name)):
                yield Fit(Level.SOMETIMES, f"the required field `{name}` may be absent from {produced.name()}")
        for name in dict.fromkeys([*wanted.required, *wants]):
            if name in has or name in read:
                continue
            if name in required and has:
                yield _missing(name, produced, wants)
            elif name in required:
                yield _worst([UNKNOWN, self._shapes(rest, wants.get(name, SchemaView.of(True))).under(f".{name}")])
            elif rest.schema is not False:
                yield UNKNOWN
        if not has and rest.schema is not False:
            yield self._shapes(rest, wanted.part("additionalProperties")).under("[]")
        elif rest.schema is not False and wanted.schema.get("additionalProperties", True) is not True:
            yield UNKNOWN


def _files(produced: Variant, wanted: Variant) -> Fit:
    if produced.is_file and wanted.is_file:
        if covers_media_type(wanted.media_type, produced.media_type):
            return _columns(produced, wanted)
        if covers_media_type(produced.media_type, wanted.media_type):
            return UNKNOWN
    else:
        # A file is an object on the wire, so an untyped one may be a file or take one.
        other = wanted if produced.is_file else produced
        if not other.fields and other.part("additionalProperties").name() == "Any":
            return UNKNOWN
    return Fit(Level.NEVER, f"{produced.name()} is not {wanted.name()}")


def _columns(produced: Variant, wanted: Variant) -> Fit:
    has, wants = produced.columns, wanted.columns
    if has is None or wants is None:
        return UNKNOWN if wants else FITS
    found = list(disagreements(has, wants, has_more=produced.has_more_columns))
    certain = [one for one in found if one.is_certain]
    if not found:
        return FITS
    hints = dict.fromkeys(one.hint for one in certain if one.hint)
    problem = "; ".join(one.problem for one in certain or found)
    return Fit(Level.NEVER if certain else Level.SOMETIMES, problem, hint="; ".join(hints) or None)


def _formats(produced: Variant, wanted: Variant) -> Fit:
    has, wants = _format(produced), _format(wanted)
    # `10:00:00` is also a way to write a duration.
    if has != wants and {has, wants} <= _DISTINCT_FORMATS and (has, wants) != ("time", "duration"):
        return Fit(Level.NEVER, f"{produced.name()} is not {wanted.name()}")
    if {has, wants} in ({"binary", "base64"}, {"binary", "base64url"}):
        hint = "in Python, declare them as `pydantic.Base64Bytes`"
        return Fit(Level.NEVER, "one side has bytes as base64, and the other as UTF-8 text", hint=hint)
    return FITS


def _format(text: Variant) -> str:
    return str(text.schema.get("contentEncoding") or text.schema.get("format"))


def _missing(name: str, produced: Variant, wants: dict[str, SchemaView]) -> Fit:
    similar = near_miss(name, produced.fields.keys() - wants.keys())
    is_open = produced.schema.get("additionalProperties", False) is not False
    return Fit(
        Level.SOMETIMES if is_open and not similar else Level.NEVER,
        f"{produced.name()} lacks the required field `{name}`",
        hint=similar and f"it has `{similar}`",
    )


def _values(values: tuple[Any, ...], options: list[Variant], wanted: SchemaView) -> Fit:
    def accepts(option: Variant, value: Any) -> bool:
        is_fraction = option.type == "integer" and isinstance(value, float) and not value.is_integer()
        return not is_fraction if option.values is None else value in option.values

    refused = [value for value in values if not any(accepts(option, value) for option in options)]
    if not refused:
        is_scalar = not isinstance(values[0], list | dict)
        return _worst(map(_restrictions, options)) if is_scalar else UNKNOWN
    shown = Variant(options[0].type, {}, True, tuple(refused)).name()
    return Fit(Level.NEVER if len(refused) == len(values) else Level.SOMETIMES, f"{shown} is not {wanted.name()}")


def _restrictions(wanted: Variant) -> Fit:
    """Formats, patterns and bounds are left to the run."""
    return FITS if wanted.schema.keys() <= _UNDERSTOOD else UNKNOWN


def _worst(fits: Iterable[Fit]) -> Fit:
    return max(fits, key=lambda fit: fit.level)
