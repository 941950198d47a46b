"""Makes types out of a seed, with values for them. A second seed makes a relative, which differs here and there."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntFlag
from random import Random
from typing import Annotated, Any, Literal, NamedTuple, TypedDict
from uuid import UUID

import attrs
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    PlainSerializer,
    WrapValidator,
    computed_field,
    create_model,
    model_validator,
)

from handler_sdk._codec.values import codec_for


class Way(Enum):
    POST = "post"
    PICKUP = "pickup"


class Right(IntFlag):
    READ = 1
    WRITE = 2


@dataclasses.dataclass(frozen=True)
class Cell:
    row: int


def read_cell(value):
    return Cell(int(value[1:])) if isinstance(value, str) and value[:1] == "R" else value


def write_cell(cell) -> str:
    return f"R{cell.row}"


HASHABLE = [
    (int, [0, -7, 2**60 + 1]),
    (float, [0.25, 1e300, 3.0]),
    (bool, [True, False]),
    (str, ["", "ü", "12", "post", "None", "2026-05-04"]),
    (bytes, [b"abcd"]),
    (date, [date(2026, 5, 4)]),
    (datetime, [datetime(2026, 5, 4), datetime(2026, 5, 4, 9, 30, 0, 1, UTC)]),
    (time, [time(9, 30)]),
    (timedelta, [timedelta(days=400, microseconds=1)]),
    (Decimal, [Decimal("19.990")]),
    (UUID, [UUID(int=7)]),
    (Way, list(Way)),
    (Right, [Right.READ, Right.READ | Right.WRITE]),
    (Literal["a", "b"], ["a", "b"]),
    (Literal[Way.POST], [Way.POST]),
]
SCALARS = [
    *HASHABLE,
    (Annotated[int, Field(gt=0)], [5]),
    (Annotated[Cell, BeforeValidator(read_cell), PlainSerializer(write_cell)], [Cell(3)]),
]
VALIDATORS = [
    BeforeValidator(lambda value: value),
    AfterValidator(lambda value: value),
    WrapValidator(lambda value, handler: handler(value)),
]


class Generated(NamedTuple):
    annotation: Any
    make: Callable[[Random], Any]
    """Collections are never empty, since an empty one fits any type of item."""


class Generator:
    def __init__(self, seed, variation=None):
        self.has_union = False
        self._seed, self._variation = seed, variation

    def type(self, place=""):
        pick = self._dice(place, "kind")
        makers = [self._scalar] * len(place) * 2 + [self._collection, self._union, self._record, self._record]
        made = self._scalar(place) if len(place) > 2 else pick.choice(makers)(place)
        if pick.random() < 0.2:
            return Generated(Annotated[made.annotation, pick.choice(VALIDATORS)], made.make)
        return made

    def _dice(self, place, aspect):
        key = f"{self._seed} {place} {aspect}"
        varies = self._variation and place and Random(f"{key} {self._variation}").random() < 0.15
        return Random(f"{key} varied" if varies else key)

    def _scalar(self, place, choices=SCALARS):
        annotation, values = self._dice(place, "scalar").choice(choices)
        return Generated(annotation, lambda random: random.choice(values))

    def _collection(self, place):
        item, key = self.type(place + "i"), self._scalar(place + "k", HASHABLE)
        return self._dice(place, "collection").choice(
            [
                Generated(list[item.annotation], lambda r: [item.make(r), item.make(r)]),
                Generated(tuple[item.annotation, ...], lambda r: (item.make(r),)),
                Generated(tuple[key.annotation, item.annotation], lambda r: (key.make(r), item.make(r))),
                Generated(dict[key.annotation, item.annotation], lambda r: {key.make(r): item.make(r)}),
                Generated(set[key.annotation], lambda r: {key.make(r)}),
            ]
        )

    def _union(self, place):
        members = [self.type(place + "l"), Generated(None, lambda random: None)]
        if self._dice(place, "union").random() < 0.7:
            self.has_union, members[1] = True, self.type(place + "r")
        annotation = functools.reduce(operator.or_, (member.annotation for member in members))
        return Generated(annotation, lambda random: random.choice(members).make(random))

    def _record(self, place):
        pick = self._dice(place, "record")
        fields = {name: self.type(place + name) for name in self._dice(place, "names").sample("abc", 2)}
        kind = pick.choice(["model", "model", "dataclass", "dict", "attrs"])
        hints = {name: field.annotation for name, field in fields.items()}
        if kind != "attrs":
            hints = {name: self._aliased(hint, place, name) for name, hint in hints.items()}
        if kind == "model":
            cls = self._model(hints, pick)
        elif kind == "dataclass":
            cls = dataclasses.make_dataclass("Data", hints.items())
        elif kind == "attrs":
            cls = attrs.make_class("Attrs", {name: attrs.field(type=hint) for name, hint in hints.items()})
            codec_for(cls)  # A model can hold an attrs class only once the SDK has taught it to pydantic.
        else:
            cls = TypedDict("Dict", hints)
        build = cls.model_construct if kind == "model" else cls
        return Generated(cls, lambda random: build(**{name: field.make(random) for name, field in fields.items()}))

    def _aliased(self, hint, place, name):
        other = name.upper()
        aliases = [
            {"alias": other},
            {"serialization_alias": other},
            {"validation_alias": AliasChoices(other, name * 2)},
        ]
        alias = self._dice(place + name, "alias").choice([*aliases, None, None, None])
        return Annotated[hint, Field(**alias)] if alias else hint

    def _model(self, hints, pick):
        config = {"extra": pick.choice(["ignore", "forbid"]), "populate_by_name": pick.random() < 0.3}
        methods = {}
        if pick.random() < 0.3:
            methods["size"] = computed_field(property(lambda self: 1), return_type=int)
        if pick.random() < 0.3:
            methods["tidy"] = model_validator(mode="before")(classmethod(lambda cls, data: data))
        fields = {name: (hint, None if pick.random() < 0.4 else ...) for name, hint in hints.items()}
        return create_model("Model", __config__=config, __validators__=methods, **fields)
