"""A type's validators and `__post_init__` run again in the consumer, and must not change what was returned."""

import itertools
import json
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any

import attrs
import pandas as pd
import pyarrow as pa
import pydantic
import pytest
from pydantic import AfterValidator, AliasPath, BaseModel, BeforeValidator, Field, RootModel, computed_field
from pydantic import model_validator as validator

from handler_sdk._codec.plain_tasks import open_files, store_files
from handler_sdk._codec.values import ValueRefused, codec_for
from handler_sdk.testing import task_context

Cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]
Tidy = Annotated[str, AfterValidator(str.strip)]
COUNTER = itertools.count()


@pytest.fixture(autouse=True)
def folder():
    with task_context():
        yield


def record(kind, post_init):
    @dataclass
    class Record:
        value: kind

        def __post_init__(self):
            self.value = post_init(self.value)

    return Record


def model(kind, **more):
    return pydantic.create_model("Model", value=(kind, ...), **more)


Price = record(int, lambda euros: euros * 100)


@dataclass
class Order:
    price: Price


@attrs.define
class Converted:
    value: int = attrs.field(converter=lambda euros: euros * 100)


@pydantic.dataclasses.dataclass
class Checked:
    value: Cents


class Before(BaseModel):
    value: int

    @validator(mode="before")
    @classmethod
    def convert(cls, data):
        return {"value": data["value"] * 100}


class After(BaseModel):
    value: int

    @validator(mode="after")
    def convert(self):
        self.value *= 100
        return self


class PostInit(BaseModel):
    value: int

    def model_post_init(self, context):
        self.value *= 100


class Init(BaseModel):
    value: int

    def __init__(self, value):
        super().__init__(value=value * 100)


class Hundredfold(int):
    def __new__(cls, number):
        return super().__new__(cls, number * 100)


def filled(value, content):
    value.value = content
    return value


@pytest.mark.parametrize(
    "value",
    [
        *(cls(value=5) for cls in (Price, Converted, Checked, Before, After, PostInit, Init, model(Cents))),
        model(Annotated[str, BeforeValidator(lambda text: f"x{text}")])(value="a"),
        record(int, lambda n: n * 100 if n < 1000 else n)(5),
        record(float, lambda n: n + 1e-3)(1.7e9),
        record(list[int], lambda items: items[::-1])([1, 2]),
        record(list, lambda items: [*items, 0])([]),
        record(set[int], lambda items: {n + 1 for n in items})({1}),
        record(dict[str, int], lambda items: {f"x{key}": n for key, n in items.items()})({"a": 1}),
        record(int | None, lambda n: None if n else 1)(1),
        record(pd.DataFrame, lambda frame: frame * 100)(pd.DataFrame({"cents": [5]})),
        filled(record(list[int], lambda items: [])([]), [1]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_record_that_reading_would_change_fails_a_handler_or_a_plain_task(value):
    with pytest.raises(ValueRefused, match=r"^at `a\[0\].value\S*`, the value would not arrive .* runs again"):
        codec_for(dict[str, list[type(value)]]).encode({"a": (value,)})
    with pytest.raises(ValueRefused, match=r"^at `value\S*`, the value would not arrive"):
        store_files([value])


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Cents, 500),
        (Hundredfold, Hundredfold(5)),
        (Order, {"price": Price(5)}),
        (RootModel[Cents], RootModel[Cents](5)),
    ],
)
def test_so_does_a_bare_value_and_a_record_within_a_stand_in(annotation, value):
    with pytest.raises(ValueRefused, match="runs again"):
        codec_for(annotation).encode(value)


class Guest(BaseModel):
    name: Tidy
    extra: Any = None
    hidden: int = Field(0, exclude=True)
    _cache: int = 0

    @computed_field
    @property
    def ticket(self) -> int:
        return next(COUNTER)


@dataclass
class Totalled:
    amounts: list[int]
    total: int = field(init=False)

    def __post_init__(self):
        self.total = sum(self.amounts)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Guest, Guest(name=" Ann ", hidden=1, extra={1: (date(2026, 5, 4), {2, 1}, Converted(5))})),
        (Totalled, Totalled([1, 2])),
        (list[Tidy], [" a "]),
        (Price, {"value": 5}),
        *(
            (cls := record(kind, lambda table: table), cls(table))
            for kind, table in [
                (pd.DataFrame, pd.DataFrame({"a": [float("nan")]})),
                (pa.Table, pa.table({"a": [float("nan")]})),
                (pa.Table, pd.DataFrame({"a": [1]})),
            ]
        ),
    ],
)
def test_code_that_changes_nothing_the_second_time_is_no_fault(annotation, value):
    assert codec_for(annotation).encode(value)


def test_a_plain_tasks_record_is_not_made_again_to_hold_a_file():
    @dataclass
    class Export:
        frame: pd.DataFrame
        count: int = field(init=False, default=0)

    export = Export(pd.DataFrame({"a": [1]}))
    export.count = 3

    assert open_files(store_files(export)).count == 3


class Aliased(BaseModel):
    order_id: int = Field(alias="orderId")
    deep: int = Field(validation_alias=AliasPath("a", 0))


class AliasedUnderValidator(BaseModel):
    order_id: int = Field(alias="orderId")

    @validator(mode="before")
    @classmethod
    def keep_known(cls, data):
        return {"orderId": data["orderId"]}


class AliasedWithInit(BaseModel):
    order_id: int = Field(0, alias="orderId")

    def __init__(self, **values):
        super().__init__(**values)


@pytest.mark.parametrize("cls", [Aliased, AliasedUnderValidator, AliasedWithInit])
def test_a_model_is_read_as_airflow_writes_it_without_aliases(cls):
    order = cls(orderId=8, a=[1])

    assert codec_for(list[cls]).decode(json.dumps([order.model_dump(mode="json")]).encode()) == [order]


class Swapped(BaseModel):
    a: int = Field(alias="b")
    b: int = Field(alias="a")


class SwappedAndSaid(Swapped, serialize_by_alias=True):
    pass


class Shifted(BaseModel):
    a: int = Field(alias="b")
    b: int = Field(0, alias="c")


class Nesting(BaseModel):
    inner: list[Swapped]


class Either(BaseModel):
    when: str | date


@dataclass
class SwappedData:
    a: Annotated[int, Field(alias="b")]
    b: Annotated[int, Field(alias="a")]


@dataclass
class Holding:
    inner: SwappedAndSaid


@pytest.mark.parametrize(
    ("value", "place"),
    [
        (Swapped(b=1, a=2), "a"),
        (Shifted(b=1, c=2), "a"),
        (Shifted(b=1, c=1), "b"),
        (Nesting(inner=[Swapped(b=1, a=2)]), "inner[0].a"),
        (SwappedData(1, 2), "a"),
        (Either(when=date(2026, 5, 4)), "when"),
    ],
)
def test_a_plain_tasks_record_that_a_handler_would_misread_is_refused(value, place):
    with pytest.raises(ValueRefused) as refusal:
        store_files({"records": [value]})

    assert str(refusal.value).startswith(f"at `{place}`, ")


@pytest.mark.parametrize(
    "value", [Swapped(b=1, a=1), SwappedAndSaid(b=1, a=2), Holding(SwappedAndSaid(b=1, a=2)), Either(when="now")]
)
def test_one_that_is_read_rightly_passes(value):
    assert store_files(value) is value


def test_swapped_aliases_cross_between_handlers():
    codec = codec_for(Swapped)

    assert codec.decode(codec.encode(Swapped(b=1, a=2))) == Swapped(b=1, a=2)
