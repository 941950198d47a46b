import json
from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import Field

from coordinator.checks.assignability import Level, TypeComparer
from coordinator.model.schema import SchemaView
from handler_sdk._codec.values import codec_for


class Order(TypedDict):
    id: int
    total: float


class Longer(Order):
    note: str


class Maybe(TypedDict):
    id: int
    total: NotRequired[float]


class Misspelt(TypedDict):
    id: int
    totl: float


@dataclass
class Tree:
    name: str
    children: list["Tree"]


@dataclass
class NumberedTree:
    name: int
    children: list["NumberedTree"]


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


def fit(produced, wanted):
    return TypeComparer().fit(SchemaView.of(produced), SchemaView.of(wanted))


def fit_types(produced, wanted):
    return fit(json.loads(codec_for(produced).produces or "true"), json.loads(codec_for(wanted).accepts or "true"))


@pytest.mark.parametrize(
    ("produced", "wanted"),
    [
        *((Any, int), (int, Any), (list, list[int]), (dict, Order), (Order, dict), (int, float), (Longer, Order)),
        *((str, date), (date, str), (int, Annotated[int, Field(gt=0)]), (Size, str), (str, Size), (Tree, Tree)),
        *((Literal["s"], Size), (tuple[int, int], list[int]), (int, int | None), (dict[str, Any], Order)),
    ],
)
def test_these_are_not_reported(produced, wanted):
    assert fit_types(produced, wanted).level <= Level.UNKNOWN


@pytest.mark.parametrize(
    ("produced", "wanted"),
    [(str | None, str), (float, int), (Maybe, Order), (Size, Literal["s"]), (list[int | str], list[int])],
)
def test_these_fit_only_sometimes(produced, wanted):
    assert fit_types(produced, wanted).level is Level.SOMETIMES


@pytest.mark.parametrize(
    ("produced", "wanted", "path"),
    [
        *((str, int, ""), (bool, int, ""), (None, int, ""), (Literal["m"], Size, ""), (Order, Longer, "")),
        *((list[str], list[int], "[]"), (dict[str, list[str]], dict[str, list[int]], "[][]")),
        *((Tree, NumberedTree, ".name"), (list[Misspelt], list[Order], "[]"), (tuple[int, str], list[int], "[1]")),
    ],
)
def test_these_never_fit_and_the_path_says_where(produced, wanted, path):
    found = fit_types(produced, wanted)

    assert (found.level, found.path) == (Level.NEVER, path)


def test_a_remote_or_looping_reference_is_not_followed():
    for schema in ({"$ref": "https://example.invalid/schema"}, {"$ref": "#"}):
        assert fit(schema, {"type": "string"}).level is Level.UNKNOWN


NAMES = st.sampled_from("abc")
SCALARS = {
    "null": st.none(),
    "boolean": st.booleans(),
    "integer": st.integers(-3, 3),
    "number": st.sampled_from([0.5, 1, -2.25]),
    "string": st.sampled_from(["", "a", "b"]),
}
LEAVES = st.one_of(
    st.sampled_from([True, *({"type": name} for name in SCALARS)]),
    st.sampled_from([{"type": "integer", "minimum": 0}, {"type": "string", "minLength": 1}]),
    st.lists(st.one_of(*SCALARS.values()), min_size=1, max_size=3).map(lambda values: {"enum": values}),
)


def compounds(parts):
    return st.one_of(
        st.builds(lambda item: {"type": "array", "items": item}, parts),
        st.lists(parts, min_size=1, max_size=2).map(
            lambda items: {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
        ),
        st.builds(lambda value: {"type": "object", "additionalProperties": value}, parts),
        st.builds(
            lambda fields, names: {"type": "object", "properties": fields, "required": sorted(names & fields.keys())},
            st.dictionaries(NAMES, parts, min_size=1),
            st.sets(NAMES),
        ),
        st.lists(parts, min_size=2, max_size=3).map(lambda options: {"anyOf": options}),
    )


SCHEMAS = st.recursive(LEAVES, compounds, max_leaves=5)


def values_of(schema):
    """A record has only the fields that it lists, as one that a handler returns does."""
    if schema is True:
        return st.one_of(*SCALARS.values(), st.just([1]), st.just({"a": "b"}))
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if "anyOf" in schema:
        return st.one_of(*map(values_of, schema["anyOf"]))
    if "prefixItems" in schema:
        return st.tuples(*map(values_of, schema["prefixItems"])).map(list)
    if "items" in schema:
        return st.lists(values_of(schema["items"]), max_size=2)
    if "properties" in schema:
        fields = {name: values_of(field) for name, field in schema["properties"].items()}
        return st.fixed_dictionaries({name: fields.pop(name) for name in schema["required"]}, optional=fields)
    if "additionalProperties" in schema:
        return st.dictionaries(NAMES, values_of(schema["additionalProperties"]), max_size=2)
    return SCALARS[schema["type"]].filter(jsonschema.Draft202012Validator(schema).is_valid)


@st.composite
def relatives(draw, schema):
    """Like `schema` with parts changed or widened, since two unrelated schemas seldom fit."""
    choice = draw(st.integers(0, 9))
    if choice == 0 or schema is True:
        return draw(SCHEMAS)
    changed = dict(schema)
    for key in schema.keys() & {"items", "additionalProperties"}:
        changed[key] = draw(relatives(schema[key]))
    for key in schema.keys() & {"anyOf", "prefixItems"}:
        changed[key] = [draw(relatives(part)) for part in schema[key]]
    if "properties" in schema:
        changed["properties"] = {name: draw(relatives(field)) for name, field in schema["properties"].items()}
        changed["required"] = sorted(draw(st.sets(NAMES))) if choice < 4 else schema["required"]
    return {"anyOf": [draw(SCHEMAS), changed]} if choice == 9 else changed


def test_when_a_type_is_said_to_fit_its_values_are_valid():
    fitting = []

    @settings(max_examples=400, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(SCHEMAS, st.data())
    def check(produced, data):
        wanted = data.draw(relatives(produced))
        if fit(produced, wanted).level is Level.FITS:
            fitting.append(produced != wanted)
            for value in data.draw(st.lists(values_of(produced), min_size=4, max_size=4)):
                jsonschema.Draft202012Validator(wanted).validate(value)

    check()

    assert sum(fitting) > 30
