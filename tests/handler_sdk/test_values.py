"""How the Python SDK reads arguments and writes results."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import Enum
from typing import Literal, TypedDict

import attrs
import pytest
from pydantic import BaseModel

from handler_sdk._codec.values import ValueRefused, codec_for


class Plain(TypedDict):
    n: int


class Inherited(Plain):
    m: int


@dataclass
class Data:
    n: int


@attrs.define
class Attrs:
    n: int


class Model(BaseModel):
    name: str


class Colour(Enum):
    RED = "red"


@pytest.mark.parametrize(
    ("annotation", "text", "value"),
    [
        (Plain, '{"n": 1}', {"n": 1}),
        (list[Data], '[{"n": 1}]', [Data(1)]),
        (Attrs, '{"n": 1}', Attrs(1)),
        (Data | Model, '{"name": "ü"}', Model(name="ü")),
        (Colour, '"red"', Colour.RED),
        (Literal["a", 1] | None, "null", None),
        (date, '"2026-01-02"', date(2026, 1, 2)),
        (datetime, '"2026-01-02T03:00:00Z"', datetime(2026, 1, 2, 3, tzinfo=UTC)),
        (int, "9007199254740993", 2**53 + 1),
    ],
)
def test_a_value_crosses_both_ways_as_its_type(annotation, text, value):
    codec = codec_for(annotation)

    assert codec.decode(text.encode()) == value
    assert json.loads(codec.encode(value)) == json.loads(text)


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (Inherited, '{"m": 1}'),
        (TypedDict("Functional", {"n": int}), '{"n": "1"}'),
        (int, '"12"'),
        (int, "true"),
        (str, "1"),
        (bool, "1"),
        (float, "NaN"),
        (Colour, '"RED"'),
        (Attrs, '{"n": "1"}'),
    ],
)
def test_an_argument_is_never_coerced(annotation, text):
    with pytest.raises(ValueRefused):
        codec_for(annotation).decode(text.encode())


@pytest.mark.parametrize(
    ("annotation", "value", "cause"),
    [
        (list[Plain], [{}], "n"),
        (Data, Data("1"), "n"),
        (dict, {"x": float("nan")}, "NaN|nan"),
        (dict, {"x": object()}, "object"),
    ],
)
def test_a_result_that_is_not_its_type_or_not_json_is_refused(annotation, value, cause):
    with pytest.raises(ValueRefused, match=cause):
        codec_for(annotation).encode(value)
