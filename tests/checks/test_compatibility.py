"""Which changes to a handler break its callers."""

import copy
import json
from dataclasses import make_dataclass
from datetime import date
from typing import Annotated, Any, Literal, NotRequired

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import Field
from typing_extensions import TypedDict

from coordinator.checks.compatibility import breaking_changes
from coordinator.model.contract import Handler, HandlerId, Parameter, Signature
from coordinator.model.diagnostics import Location
from handler_sdk._codec.values import codec_for
from tests.checks.test_assignability import SCHEMAS, NumberedTree, Tree, relatives, values_of


def handler(*parameters, returns=True, dag_id="d", line=1):
    signature = Signature("load", {parameter.name: parameter for parameter in parameters}, returns)
    return Handler(HandlerId(dag_id, "load"), signature, Location("handlers.py", line), "python", "dags")


def takes(kind, name="x", required=True):
    schema = kind if isinstance(kind, dict | bool) else json.loads(codec_for(kind).accepts or "true")
    return Parameter(name, schema, required)


def returning(kind):
    return handler(returns=kind if isinstance(kind, dict | bool) else json.loads(codec_for(kind).produces or "true"))


def changes(old, new):
    return [found.message.partition(", ")[2] or found.message for found in breaking_changes([old], [new])]


def record(**fields):
    return TypedDict("Record", fields)


def bounded(kind, **bounds):
    return Annotated[kind, Field(**bounds)]


FILE = {"type": "object", "format": "file"}
NARROW_AND_WIDE = [
    *((int, float), (str, str | None), (int, Any), (date, str), (Literal["a"], str), (Literal[True], bool)),
    *((Literal["a"], Literal["a", "b"]), (list[int], list[int | str]), (tuple[int, int], list[int])),
    *((bounded(int, ge=0), int), (bounded(int, gt=0), bounded(int, ge=0)), (bounded(str, pattern="^a"), str)),
    *((bounded(float, lt=1), bounded(float, le=1)), (bounded(int, multiple_of=4), bounded(int, multiple_of=2))),
    *((bounded(list[int], max_length=2), bounded(list[int], max_length=3)), (Literal[1, 2], bounded(int, ge=1))),
    *((record(a=int), record(a=NotRequired[int])), (record(a=int), record(a=int | None))),
    *((record(a=int, b=int), record(a=int)), (record(a=int), dict[str, int]), (dict[str, int], dict[str, Any])),
    *((FILE | {"contentMediaType": "image/png"}, FILE | {"contentMediaType": "image/*"}), ({"not": {"const": 1}}, {})),
    ({"anyOf": [{"type": "string"}], "maxLength": 3}, {"anyOf": [{"type": "string"}]}),
]


@pytest.mark.parametrize(("narrow", "wide"), NARROW_AND_WIDE)
def test_a_parameter_may_widen_and_a_result_may_narrow_but_not_the_reverse(narrow, wide):
    assert changes(handler(takes(narrow)), handler(takes(wide))) == []
    assert changes(returning(wide), returning(narrow)) == []
    assert changes(handler(takes(wide)), handler(takes(narrow)))
    assert changes(returning(narrow), returning(wide))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (handler(takes(int)), handler(), "the parameter `x` was removed"),
        (handler(takes(int)), handler(takes(int, "y")), "the parameter `x` was renamed to `y`"),
        (handler(), handler(takes(int)), "the new parameter `x` is required"),
        (handler(takes(int, required=False)), handler(takes(int)), "the parameter `x` is now required"),
        (handler(takes(int)), handler(takes(bounded(int, ge=1))), "the parameter `x` must now keep to `minimum: 1`"),
        (handler(takes(Tree)), handler(takes(NumberedTree)), "the parameter `x.name` took str, and now takes int"),
        (returning(record(a=int, b=NotRequired[int])), returning(record(a=int)), "the result's `b` was removed"),
        (returning(int), returning(int | None), "the result was int, and may now be int | None"),
    ],
)
def test_a_finding_says_what_changed(old, new, expected):
    assert changes(old, new) == [expected]


def test_additions_and_new_wording_are_compatible():
    before, after = make_dataclass("Old", [("a", int)]), make_dataclass("New", [("a", int), ("b", int, 0)])
    odd = {"type": "object", "properties": {"a": {"allOf": [{"pattern": "a"}, {"pattern": "b"}]}}}

    assert changes(handler(takes(before)), handler(takes(after), takes(int, "y", required=False))) == []
    assert changes(returning(list[before]), returning(list[after])) == []
    assert changes(handler(takes(bounded(int, gt=0))), handler(takes(bounded(int, ge=1, description="A size")))) == []
    assert changes(returning(odd), returning(odd | {"title": "Odd"})) == []


def test_a_finding_is_at_the_new_handler_unless_it_was_removed():
    [changed] = breaking_changes([handler(takes(int), line=3)], [handler(line=9)])
    [removed] = breaking_changes([handler(line=3)], [])

    assert (changed.code, changed.line, changed.dag_id, changed.task_id) == ("breaking-change", 9, "d", "load")
    assert (removed.message, removed.line) == ("the handler `load` of Dag `d` was removed", 3)


def test_a_named_handler_can_take_over_from_one_for_a_single_task_but_not_the_reverse():
    assert changes(handler(), handler(dag_id=None)) == []
    assert changes(handler(takes(int)), handler(dag_id=None)) == ["the parameter `x` was removed"]
    assert changes(handler(dag_id=None), handler()) == ["the handler `load` was removed"]


def test_a_compatible_parameter_takes_every_old_value_and_an_unchanged_one_is_compatible():
    compatible = []

    @settings(max_examples=200, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(SCHEMAS, st.data())
    def check(old, data):
        retitled = copy.deepcopy(old) if old is True else copy.deepcopy(old) | {"title": "New"}
        assert changes(handler(takes(old), returns=old), handler(takes(retitled), returns=retitled)) == []
        new = data.draw(relatives(old))
        if not changes(handler(takes(old)), handler(takes(new))):
            compatible.append(old != new)
            for value in data.draw(st.lists(values_of(old), min_size=4, max_size=4)):
                jsonschema.Draft202012Validator(new).validate(value)

    check()

    assert sum(compatible) > 15
