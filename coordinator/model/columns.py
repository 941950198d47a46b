"""The columns of a table, as a schema declares them or a file has them, and where two lists of them disagree."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from coordinator.model.wording import listed, near_miss

COLUMN_TYPES = (
    *("boolean", "integer", "float", "decimal", "string", "binary"),
    *("date", "timestamp", "time", "duration", "list", "struct", "any"),
)
_WIDER = {"integer": ("float", "decimal")}


class Column(msgspec.Struct, frozen=True):
    name: str
    type: str = "any"
    """One of `COLUMN_TYPES`."""
    nullable: bool | None = None
    """None if that is not said. Nulls are then allowed, but nobody is warned of them."""
    optional: bool = False
    """True if a table may lack it."""

    def __str__(self) -> str:
        name = (
            self.name if self.name.isidentifier() else json.dumps(self.name, ensure_ascii=not self.name.isprintable())
        )
        return f"{name}{'?' * self.optional}: {self.type}{' | None' * bool(self.nullable)}"

    def fits_type_of(self, wanted: "Column") -> bool:
        return self.type == "any" or wanted.type in (self.type, "any", *_WIDER.get(self.type, ()))


class Disagreement(NamedTuple):
    problem: str
    is_certain: bool = True
    hint: str | None = None


def read_columns(declared: Any) -> tuple[Column, ...] | None:
    """Those in the keyword `x-columns`, or None if it is absent or malformed. A later release's type is `any`."""
    try:
        columns = msgspec.convert(declared, tuple[Column, ...])
    except msgspec.ValidationError:
        return None
    return tuple(one if one.type in COLUMN_TYPES else msgspec.structs.replace(one, type="any") for one in columns)


def disagreements(
    has: Sequence[Column], wants: Sequence[Column], *, has_more: bool = False, is_stored: bool = False
) -> Iterator[Disagreement]:
    """Where a table falls short of what is wanted. With `has_more`, it has other columns whose names are not known.

    `is_stored` says that they are those of a file, and not of a declaration.
    """
    by_name = {column.name: column for column in has}
    wanted_names = {column.name for column in wants}
    spare = [name for name in by_name if name not in wanted_names]
    for wanted in wants:
        name, own = wanted.name, by_name.get(wanted.name)
        if own is None:
            if not wanted.optional and not has_more:
                yield Disagreement(f"the table lacks the column `{name}`", hint=_instead_of(name, spare))
        elif not own.fits_type_of(wanted):
            yield Disagreement(f"the column `{name}` is {own.type}, not {wanted.type}")
        elif own.optional and not wanted.optional:
            yield Disagreement(f"the table may lack the column `{name}`", is_certain=False)
        elif own.nullable and wanted.nullable is False:
            verb = "has" if is_stored else "may have"
            yield Disagreement(f"the column `{name}` {verb} nulls, which are not allowed", is_certain=is_stored)


def _instead_of(name: str, spare: list[str]) -> str | None:
    similar = near_miss(name, spare)
    return f"it has `{similar}`" if similar else f"it has {listed(spare)}" if spare else None
