"""A consumer gets a value equal to the one returned, or a task fails and names the field."""

import collections
import io
import ipaddress
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, Flag, IntEnum, IntFlag
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar
from uuid import UUID

import attrs
import numpy as np
import pandas as pd
import pendulum
import pydantic
import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    AnyUrl,
    Base64Bytes,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    RootModel,
    SecretStr,
    WrapValidator,
    computed_field,
    create_model,
    model_validator,
)

from handler_sdk._codec.values import ValueRefused, codec_for, encode

DAY = date(2026, 5, 4)
NAN = float("nan")
T = TypeVar("T")
Percent = Annotated[float, PlainSerializer(lambda share: share * 100), AfterValidator(lambda number: number / 100)]
UNTOUCHED = BeforeValidator(lambda value: value)


def model(config=None, **fields):
    return create_model("Model", __config__=config, **fields)


def instance_of(cls, **values):
    return cls, cls(**values)


class Way(Enum):
    POST = "post"
    PICKUP = "pickup"


class Level(IntEnum):
    LOW = 1


class Corner(Enum):
    TOP = (0, 1)


class Right(IntFlag):
    READ = 1
    WRITE = 2


class Mode(Flag):
    FAST = 1
    SAFE = 2


@dataclass
class Cat:
    name: str


@dataclass
class Dog:
    name: str


@dataclass
class Lion(Cat):
    pride: int


@dataclass
class Posted:
    way: Literal[Way.POST]


@dataclass
class Collected:
    way: Literal[Way.PICKUP]


@dataclass
class Basket:
    owner: str
    items: list[date] = field(init=False)
    count: int = field(init=False, default=0)

    def __post_init__(self):
        self.items = []


@attrs.define
class Crate:
    _label: Base64Bytes
    inner: "Crate | None" = None
    count: int = attrs.field(init=False, default=0)


@attrs.define
class BigCrate(Crate):
    size: int = 0


@dataclass
class Box(Generic[T]):
    content: T


@dataclass
class Branch:
    weight: float
    children: list["Branch"]


class Point(NamedTuple):
    x: int
    day: date


class Row(TypedDict):
    id: int
    price: NotRequired[float]


class Renamed(TypedDict):
    retry_count: Annotated[int, Field(serialization_alias="retryCount")]


@pydantic.dataclasses.dataclass
class Policy:
    retry_count: int = Field(0, serialization_alias="retryCount")


class Plot(BaseModel):
    model_config = ConfigDict(extra="forbid")
    since: date

    @computed_field
    @property
    def year(self) -> int:
        return self.since.year


class Stay(BaseModel):
    arrives: date
    rooms: tuple[int, ...]
    guests: dict[int, set[Way]]
    pet: Cat
    nights: int = 1

    @model_validator(mode="before")
    @classmethod
    def tidy(cls, data):
        return dict(data)

    @model_validator(mode="wrap")
    @classmethod
    def watch(cls, data, handler):
        return handler(data)


class WithInit(BaseModel):
    retry_count: int = Field(0, serialization_alias="retryCount")

    def __init__(self, **values):
        super().__init__(**values)


class Rebuilt(BaseModel):
    retry_count: int = Field(0, serialization_alias="retryCount")

    @model_validator(mode="before")
    @classmethod
    def keep_known(cls, data):
        return {"retry_count": data.get("retry_count", 0)}


@dataclass
class Seeded:
    seed: InitVar[int] = 1
    state: int = field(init=False, default=0)

    def __post_init__(self, seed):
        self.state = seed


class Sku(str):
    pass


def filled(value, **late):
    for name, content in late.items():
        setattr(value, name, content)
    return value


STAY = Stay(arrives=DAY, rooms=(1, 2), guests={7: {Way.POST}}, pet=Cat("Tom"))
CROSSING = [
    (*instance_of(model(n=(int, Field(0, serialization_alias="N"))), n=5), {"N": 5}),
    (*instance_of(model(n=(int, Field(0, validation_alias="N"))), N=5), {"n": 5}),
    (*instance_of(model(n=(int, Field(validation_alias=AliasPath("a", 0)))), a=[5]), {"n": 5}),
    (*instance_of(model(n=(int, Field(validation_alias=AliasChoices("a", "b")))), b=5), {"n": 5}),
    (*instance_of(model({"ser_json_bytes": "hex"}, data=(bytes, ...)), data=b"\xff"), {"data": "ff"}),
    (*instance_of(model(data=(Json[list[date]], ...)), data='["2026-05-04"]'), {"data": ["2026-05-04"]}),
    (*instance_of(model({"extra": "allow"}, n=(int, ...)), n=1, more=[2]), {"n": 1, "more": [2]}),
    (*instance_of(RootModel[list[date]], root=[DAY]), ["2026-05-04"]),
    (list[Rebuilt], [Rebuilt(retry_count=5)], [{"retryCount": 5}]),
    (WithInit, WithInit(retry_count=5), {"retryCount": 5}),
    (Policy, Policy(5), {"retryCount": 5}),
    (Renamed, {"retry_count": 5}, {"retryCount": 5}),
    (Plot, Plot(since=DAY), {"since": "2026-05-04", "year": 2026}),
    (Stay, STAY, json.loads(STAY.model_dump_json())),
    (Base64Bytes, b"abcd", "YWJjZA=="),
    (dict[str, list[Base64Bytes | None]], {"a": [b"\xff", None]}, {"a": ["/w==", None]}),
    (Box[Percent], Box(0.25), {"content": 25}),
    (Annotated[Cat, PlainValidator(Cat), PlainSerializer(lambda cat: cat.name)], Cat("Tom"), "Tom"),
    (Json[dict[str, int]], {"a": 1}, {"a": 1}),
    (Annotated[tuple[date, timedelta], UNTOUCHED], (DAY, timedelta(hours=1)), ["2026-05-04", "PT1H"]),
    (Annotated[frozenset[Level], WrapValidator(lambda value, handler: handler(value))], frozenset({Level.LOW}), [1]),
    (Annotated[tuple[Path, Decimal, bytes, Point], UNTOUCHED], (Path("a"), Decimal(1), b"b", Point(1, DAY)), None),
    (Posted | Collected, Collected(Way.PICKUP), {"way": "pickup"}),
    (Annotated[Posted | Collected, Field(discriminator="way")], Collected(Way.PICKUP), {"way": "pickup"}),
    (Right, Right.READ | Right.WRITE, 3),
    (list[Mode], [Mode.FAST | Mode.SAFE, Mode(0)], [3, 0]),
    (Corner, Corner.TOP, [0, 1]),
    (Basket, filled(Basket("Ann"), items=[DAY], count=1), {"owner": "Ann", "items": ["2026-05-04"], "count": 1}),
    (Crate, filled(Crate(b"a", Crate(b"b")), count=2), None),
    (BigCrate, BigCrate(b"a", size=3), {"label": "YQ==", "inner": None, "count": 0, "size": 3}),
    (Branch, Branch(1, [Branch(0.5, [])]), {"weight": 1, "children": [{"weight": 0.5, "children": []}]}),
    (Cat | Dog, Cat("Tom"), {"name": "Tom"}),
    (int | float | str | None, 1.0, 1.0),
    (dict[date, dict[int, dict[bool, float]]], {DAY: {1: {True: 1e300}}}, None),
    (
        tuple[Sequence[int], Mapping[str, time], collections.deque[int]],
        ([1], {"a": time(1)}, collections.deque([1])),
        None,
    ),
    (list[collections.defaultdict[str, list[date]]], [collections.defaultdict(list, a=[DAY])], None),
    (
        tuple[collections.Counter[str], collections.OrderedDict[str, int]],
        (collections.Counter("a"), collections.OrderedDict(a=1)),
        None,
    ),
    (tuple[AnyUrl, UUID, ipaddress.IPv4Address], (AnyUrl("s3://a/b"), UUID(int=7), ipaddress.ip_address(1)), None),
    (JsonValue, {"a": [1, None]}, {"a": [1, None]}),
    (list[Sku], [Sku("a")], ["a"]),
    (pendulum.DateTime, pendulum.datetime(2026, 5, 4), "2026-05-04T00:00:00Z"),
    (pd.Timestamp, pd.Timestamp("2026-05-04T10:00+02:00"), "2026-05-04T10:00:00+02:00"),
    (np.int32, np.int32(3), 3),
    (str, "NaN **********", "NaN **********"),
]


@pytest.mark.parametrize(("annotation", "value", "sent"), CROSSING, ids=lambda part: repr(part)[:30].split(" at ")[0])
def test_these_arrive_as_they_were_sent(annotation, value, sent):
    codec = codec_for(annotation)

    text = codec.encode(value)
    read = codec.decode(text)

    assert codec.problem is None
    assert (read, type(read)) == (value, type(value))
    assert sent is None or json.loads(text) == sent


Swapped = model(a=(int, Field(serialization_alias="b")), b=(int, Field(serialization_alias="a")))
LOOP = []
LOOP += [LOOP] * 1000
RING = Branch(1, [])
RING.children += [Branch(2, [RING]) for _ in range(1000)]


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        (Any, {"a": [{None: 1}]}, r"`a\[0\]\[None\]`, the key is None"),
        (dict[str | None, int], {None: 1}, "the key is None"),
        (dict, {(1, 2): 3}, "the key is a `tuple`"),
        (dict[int | str, int], {1: 1}, "a `int` would arrive as a `str`"),
        (Any, {1: "a", "1": "b"}, "two keys are the same"),
        (dict, {"token": SecretStr("plum")}, "`token`, there is a secret"),
        (Cat, Cat(SecretStr("plum")), "`name`, there is a secret"),
        (Any, model(code=(SecretStr, ...))(code="plum"), "`code`, there is a secret"),
        (list[Cat | Dog], [Cat("Tom"), Dog("Rex")], r"`\[1\]`, a `Dog` would arrive as a `Cat`"),
        (Box[str | date], Box(DAY), "`content`, a `date` would arrive as a `str`"),
        (list[int] | tuple[int, ...], (1,), "a `tuple` would arrive as a `list`"),
        (list[str] | list[date], [DAY], "a `date` would arrive as a `str`"),
        (Path | ipaddress.IPv4Address, ipaddress.ip_address(1), "would arrive as a `PosixPath`"),
        (set[str | Way], {Way.POST}, "the items of the set"),
        (*instance_of(Swapped, a=1, b=2), "`a`, the value would not arrive"),
        (*instance_of(model(data=(Json, ...)), data='"12"'), "`data`, the value would not arrive"),
        (*instance_of(model(pet=(Cat, ...)), pet=Lion("Leo", 3)), "`pet`, a `Lion` .* without `pride`"),
        (*instance_of(model(price=(float | None, ...)), price=NAN), "`price`, there is NaN"),
        (*instance_of(model(more=(dict, ...)), more={"a": NAN}), "`more.a`, there is NaN"),
        (list[Row], [{"id": 1}, {"id": 2, "price": NAN}], r"`\[1\].price`, there is NaN"),
        (Any, {"a": np.array([1, NAN])}, r"`a\[1\]`, there is NaN"),
        (Any, {"a": iter([NAN])}, r"`a\[0\]`, there is NaN"),
        (Box[bytes], Box(b"\xff"), "`content`, the bytes are not UTF-8; .*Base64Bytes"),
        (Box[str], Box("\udc80"), "`content`, .*surrogate"),
        (list[datetime | None], [None, pd.NaT], r"`\[1\]`, there is `pd.NaT`.*use None"),
        (Any, [{"n": pd.NA}], r"`\[0\].n`, there is `pd.NA`.*use None"),
        (datetime, pd.Timestamp(1), "nanoseconds"),
        (Any, np.array(["2026-05-04"], "datetime64[ns]"), "nanoseconds"),
        (datetime, datetime(1890, 1, 1, tzinfo=timezone(timedelta(seconds=3208))), "offset has seconds"),
        (Box[float], Box(2**53 + 1), "`content`, this integer would be rounded"),
        (dict, {"a": pd.Series([1])}, r"`a`, a `Series` has no JSON form.*to_frame"),
        (Box[Annotated[int, Field(gt=0)]], Box(0), "`content`, input should be greater than 0"),
        (list[Base64Bytes], (b"abcd",), "not JSON"),
        (Literal["a"], "b", "input should be 'a'"),
        (tuple[int, int], (1,), "missing"),
        (date, datetime(2026, 5, 4), "valid date"),
        (Any, [io.BytesIO()], "an open file; return a `File`"),
        (Seeded, Seeded(7), "`state`, the value would not arrive"),
        (
            *instance_of(model(of=(Basket, ...)), of=filled(Basket("Ann"), items=[DAY])),
            "`of.items`, the value would not",
        ),
        (int, True, "valid integer"),
        (Any, LOOP, "Circular|holds itself"),
        (Branch, RING, "Circular|holds itself"),
    ],
    ids=lambda part: part if isinstance(part, str) and part.isprintable() else "",
)
def test_these_fail_their_producer_with_the_place_and_the_cause(annotation, value, message):
    with pytest.raises(ValueRefused, match=message):
        codec_for(annotation).encode(value)


@pytest.mark.parametrize(
    ("annotation", "value", "sent"),
    [
        (Cat, {"name": "Tom"}, {"name": "Tom"}),
        (list[Cat], (Lion("Leo", 3),), [{"name": "Leo", "pride": 3}]),
        (Row, {"id": np.int64(1), "note": DAY}, {"id": 1, "note": "2026-05-04"}),
        (Row, {"id": 1, "note": DAY}, {"id": 1, "note": "2026-05-04"}),
        (list[Box[Renamed]], ({"content": {"retry_count": 5}},), [{"content": {"retry_count": 5}}]),
        (list[int], (n for n in range(2)), [0, 1]),
        (Iterable[Base64Bytes], (b"a" for _ in range(1)), ["YQ=="]),
        (tuple[Sequence[int], Path | None, Cat | Dog], ((1,), "a", Cat("Tom")), [[1], "a", {"name": "Tom"}]),
        (np.ndarray, np.array([[1, 2]]), [[1, 2]]),
        (dict, {1: datetime(2026, 5, 4, tzinfo=UTC), 2: {Way.POST}}, {"1": "2026-05-04T00:00:00Z", "2": ["post"]}),
        (
            *instance_of(model(day=(Annotated[date, PlainSerializer(lambda day: day.year)], ...)), day=DAY),
            {"day": 2026},
        ),
        (*instance_of(model(a=(float, Field(exclude=True)), b=(int, 1)), a=NAN), {"b": 1}),
        (*instance_of(model(code=(SecretStr, ...)), code="plum"), {"code": "**********"}),
    ],
)
def test_stand_ins_and_types_that_are_only_written_keep_their_json(annotation, value, sent):
    assert json.loads(codec_for(annotation).encode(value)) == sent


@pytest.mark.parametrize(
    "change", [{"nights": "2"}, {"nights": True}, {"arrives": 0}, {"arrives": "2026-05-04T00:00:00"}, {"rooms": ["1"]}]
)
def test_a_validator_does_not_make_the_rest_lenient(change):
    with pytest.raises(ValueRefused, match=f"^at `{next(iter(change))}"):
        codec_for(Stay).decode(encode(STAY.model_dump() | change))


def test_what_a_validator_makes_is_read_as_pydantic_reads_it():
    numbers = Annotated[tuple[int, ...], BeforeValidator(lambda text: text.split(","))]

    assert codec_for(numbers).decode(b'"1,2"') == (1, 2)


def test_a_serializer_that_nothing_undoes_is_refused():
    scaled = Annotated[float, PlainSerializer(lambda share: share * 100)]
    rounded = Annotated[float, PlainSerializer(lambda share: round(share, 1))]
    gauge = model(level=(scaled, ...))

    class Shouted(BaseModel):
        n: int = 0

        @pydantic.model_serializer
        def shout(self):
            return {"N": self.n}

    with pytest.raises(ValueRefused, match=r"`\[0\].level`, a serializer changes the value"):
        codec_for(list[gauge]).encode([gauge(level=0.25)])
    with pytest.raises(ValueRefused, match="a serializer changes the value"):
        codec_for(Shouted).encode(Shouted(n=5))
    assert json.loads(codec_for(tuple[rounded, Percent]).encode((0.33, 0.07))) == [0.3, pytest.approx(7)]


def test_reading_leaves_a_model_as_it_was():
    codec_for(list[Policy])

    assert Policy.__pydantic_complete__
    assert pydantic.TypeAdapter(Policy).validate_python({"retryCount": 5}) == Policy(0)


def test_a_secret_can_be_read_but_its_asterisks_cannot():
    assert codec_for(SecretStr).decode(b'"plum"').get_secret_value() == "plum"
    with pytest.raises(ValueRefused, match="asterisks"):
        codec_for(SecretStr).decode(b'"**********"')


def test_a_float_takes_only_an_integer_that_it_can_hold():
    codec = codec_for(dict[int, int | list[float]])

    assert codec.decode(b'{"1": 9007199254740993, "2": [100000000000000000000000]}') == {1: 2**53 + 1, 2: [1e23]}
    with pytest.raises(ValueRefused, match="rounded"):
        codec.decode(b'{"1": [-9007199254740993]}')


@pytest.mark.parametrize("digits", ["12.50", "12345678901234567.891", "1E+30", "0.1", "7"])
def test_a_decimal_takes_every_digit_of_a_number_and_the_rest_is_read_as_ever(digits):
    codec = codec_for(tuple[Box[Decimal], float, Any, Stay, str | date, Base64Bytes])
    text = f'[{{"content": {digits}}}, 0.50, [0.50], {STAY.model_dump_json()}, "2026-05-04", "/w=="]'

    box, *rest = codec.decode(text.encode())

    assert (str(box.content), rest) == (digits, [0.5, [0.5], STAY, "2026-05-04", b"\xff"])
    assert type(rest[0]) is type(rest[1][0]) is float
    assert str(codec_for(Decimal).decode(digits.encode())) == digits
    with pytest.raises(ValueRefused, match=r"`\[1\]`, input should be a valid number"):
        codec.decode(text.replace("0.50", '"0.50"', 1).encode())


def test_a_plain_record_is_not_read_back(monkeypatch):
    codec = codec_for(list[tuple[Branch, Row, Plot, Way, Literal["a", "b"] | None]])
    monkeypatch.setattr(codec, "decode", None)

    assert codec.encode([(Branch(1, []), {"id": 1}, Plot(since=DAY), Way.POST, "a")])
