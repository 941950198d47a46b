"""`check` says of Python's types what a run would find."""

import json
import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntFlag
from typing import Annotated, Any, NotRequired, Protocol, TypedDict
from uuid import UUID

import attrs
import jsonschema
import pyarrow as pa
import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    Base64Bytes,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    PlainSerializer,
    Secret,
    SecretStr,
    computed_field,
    model_validator,
)
from pydantic.alias_generators import to_camel

from coordinator.checks.assignability import Level
from coordinator.checks.literals import violations
from coordinator.checks.sendability import secrets_on_edge, unsendable_types
from coordinator.model.diagnostics import Location
from coordinator.model.masking import USUAL_NAMES
from coordinator.model.schema import SchemaView
from handler_sdk._codec.values import ValueRefused, codec_for
from handler_sdk._files import File, MediaType
from tests.checks.test_assignability import fit, fit_types
from tests.checks.test_compatibility import handler, returning, takes


class Parcel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid")
    weight_grams: int

    @computed_field
    def is_heavy(self) -> bool:
        return self.weight_grams > 1000


class Choosy(BaseModel):
    weight: int = Field(validation_alias=AliasChoices("grams", "weight_grams", AliasPath("sizes", 0)))


class Strict(BaseModel):
    weight_grams: int = Field(alias="weightGrams")


class Forgiving(BaseModel):
    size: int

    @model_validator(mode="before")
    @classmethod
    def from_number(cls, data):
        return data if isinstance(data, dict) else {"size": data}


class Snake(TypedDict):
    weight_grams: int


class Longer(Snake):
    note: str


class Right(IntFlag):
    READ = 1
    WRITE = 2


def file_of(media_type):
    return Annotated[File, MediaType(media_type)]


Split = Annotated[list[str], BeforeValidator(lambda text: text.split(","))]
FromText = Annotated[list[str], BeforeValidator(lambda text: text.split(","), json_schema_input_type=str)]


@pytest.mark.parametrize(
    ("produced", "wanted"),
    [
        *((Snake, Parcel), (Parcel, Parcel), (Snake, Choosy), (Choosy, Choosy), (str, Split), (int, Forgiving)),
        *((Json[list[int]], Json[list[int]]), (str, Json[list[int]]), (Right, Right), (time, timedelta)),
        (Snake, Strict),
        *((Annotated[int, PlainSerializer(lambda n: str(n))], str), (Base64Bytes, Base64Bytes), (pa.Table, File)),
        *((File, file_of("text/csv")), (file_of("image/png"), file_of("image/*")), (File, dict), (Any, pa.Table)),
    ],
)
def test_these_edges_are_not_reported(produced, wanted):
    assert fit_types(produced, wanted).level <= Level.UNKNOWN


@pytest.mark.parametrize(
    ("produced", "wanted"),
    [
        *((date, datetime), (datetime, date), (list[UUID], list[date]), (bytes, Base64Bytes), (Base64Bytes, bytes)),
        *((Longer, Parcel), (int, FromText), (pa.Table, int), (pa.Table, Snake), (Snake, File)),
        *((file_of("text/csv"), pa.Table), (str, File), (File, str), (File, dict[str, int])),
    ],
)
def test_these_edges_are_errors(produced, wanted):
    assert fit_types(produced, wanted).level is Level.NEVER


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        *((Parcel, {"weight_grams": 1}), (Parcel, {"weightGrams": 1}), (Parcel, {"weight_grams": "1"}), (Parcel, {})),
        *((Parcel, {"weight_grams": 1, "weightGrams": 1}), (Parcel, {"weight_grams": 1, "note": ""})),
        *((Choosy, {"grams": 1}), (Choosy, {"sizes": [1]}), (Strict, {"weight_grams": 1}), (Forgiving, 3), (Right, 3)),
        *((datetime, "2026-05-04"), (date, "2026-05-04T00:00:00"), (datetime, "2026-05-04 10:00z"), (date, "20260504")),
        *((timedelta, "PT1H"), (timedelta, "soon"), (Split, "a,b"), (File, "orders.csv"), (File, {"path": "a"})),
    ],
)
def test_a_literal_is_refused_exactly_when_the_run_would_refuse_it(annotation, value):
    codec = codec_for(annotation)
    found = violations("x", value, json.loads(codec.accepts), USUAL_NAMES)

    try:
        codec.decode(json.dumps(value).encode())
    except ValueRefused:
        assert found and found[0].is_certain
    else:
        assert found == []


def test_a_field_may_be_named_like_a_keyword():
    class Document(BaseModel):
        definitions: int = Field(0, alias="$defs")

    assert violations("x", {"definitions": "1"}, json.loads(codec_for(Document).accepts), USUAL_NAMES)


def test_a_param_is_judged_as_airflow_judges_it():
    schema = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}

    assert violations("sizes", [10.0], schema, USUAL_NAMES) and not violations(
        "sizes", [10.0], schema, USUAL_NAMES, is_param=True
    )
    assert violations("sizes", [1, 1], schema, USUAL_NAMES, is_param=True) and violations(
        "sizes", [0.5], schema, USUAL_NAMES, is_param=True
    )


def test_a_validator_does_not_hide_the_declared_type():
    assert SchemaView.of(json.loads(codec_for(list[Forgiving]).accepts)).name() == "list[Forgiving]"


class Grant(BaseModel):
    weight_grams: int
    codes: list[SecretStr | None]
    parent: "Grant | None"


@pytest.mark.parametrize(
    ("produced", "wanted", "path"),
    [
        *((Grant, Grant, "x.codes[]"), (Grant, Any, "x.codes[]"), (Grant, dict, "x.codes[]"), (SecretStr, str, "x")),
        *((dict[str, Secret[int]], Snake, "x[]"), (tuple[int, SecretStr], list, "x[1]"), (Grant, Snake, None)),
        *((str, SecretStr, None), (Annotated[SecretStr, PlainSerializer(SecretStr.get_secret_value)], str, None)),
    ],
)
def test_a_secret_that_the_consumer_would_read_is_an_error(produced, wanted, path):
    shapes = SchemaView.of(returning(produced).signature.returns), SchemaView.of(takes(wanted).schema)

    found = secrets_on_edge(*shapes, "the result of `make`", "x", Location("d.yaml"))

    assert [each.message.split("`")[3] for each in found] == ([path] if path else [])


class Opened(TypedDict):
    link: socket.socket


class PerhapsOpened(TypedDict):
    link: NotRequired[socket.socket]


class Holder(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    link: socket.socket = Field(exclude=True)


class Shape: ...


@dataclass
class Square(Shape):
    side: int


class Sized(Protocol):
    size: int


@pytest.mark.parametrize(
    ("described", "codes"),
    [
        *((returning(kind), ["unsendable-type"]) for kind in (socket.socket, list[Opened], Callable, type[int])),
        *((returning(kind), ["unchecked-type"]) for kind in (Opened | None, PerhapsOpened)),
        *((returning(kind), []) for kind in (Holder, Shape, Sized, pa.Table, object)),
        (returning(Annotated[socket.socket, PlainSerializer(repr)]), []),
        (handler(takes(Holder)), ["unsendable-type"]),
        (handler(takes(Holder, "not_given")), []),
        (handler(takes(Annotated[socket.socket, BeforeValidator(socket.create_connection)])), []),
    ],
)
def test_a_type_with_no_json_form_is_reported(described, codes):
    assert [found.code for found in unsendable_types(described, ["x"])] == codes


class Priced(BaseModel):
    unit_price: Decimal = Field(serialization_alias="unitPrice")


class Aliased(Priced):
    model_config = ConfigDict(serialize_by_alias=True)


@attrs.define
class Crate:
    _size: Decimal
    count: int = attrs.field(init=False, default=0)


@dataclass
class Sale:
    total: Annotated[Decimal, Field(serialization_alias="Total"), PlainSerializer(str, return_type=str)]
    priced: Priced
    aliased: Aliased


def test_a_plain_tasks_result_is_described_as_airflow_sends_it():
    schema = json.loads(codec_for(tuple[Sale, Crate]).produces_in_airflow)
    sale = {"total": 1.5, "priced": {"unit_price": "1"}, "aliased": {"unitPrice": "2"}}

    jsonschema.validate([sale, {"_size": 2}], schema)
    assert fit(json.loads(codec_for(Decimal).produces_in_airflow), {"type": "number"}).level is Level.FITS
