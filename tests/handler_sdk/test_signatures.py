"""How the Python SDK reads a handler's signature."""

import importlib
import json
import sys
from dataclasses import dataclass
from datetime import date
from textwrap import dedent
from typing import Annotated

import pytest
from pydantic import Base64Bytes, Field

from handler_sdk._codec.functions import ArgumentsRefused, TypedFunction
from handler_sdk._codec.names import Names

MODULE = """
    from __future__ import annotations
    import dataclasses, typing
    from typing import ClassVar, NamedTuple, TypedDict
    import attrs, pydantic

    if typing.TYPE_CHECKING:
        import datetime as dt
        from collections.abc import Mapping
        from not_installed import Client
        from shapes import Square, unused
        Labels = Mapping[str, dt.date]

    @dataclasses.dataclass
    class Job:
        client: ClassVar[Client]
        labels: Labels

    @attrs.define
    class Tool:
        day: dt.date

    class Row(TypedDict):
        day: dt.date

    class Pair(NamedTuple):
        day: dt.date

    class Model(pydantic.BaseModel):
        job: Job

    @dataclasses.dataclass
    class Partly:
        day: dt.date
        client: list[Client.Session[int] | None]

    def resolved(job: Job, tool: Tool, row: Row, pair: Pair, square: Square) -> Model:
        return Model(job=job)

    def partly(value: Partly, other: Nowhere) -> int: ...

    def factory():
        @dataclasses.dataclass
        class Inner:
            day: dt.date

        @dataclasses.dataclass
        class Outer:
            inner: Inner

        def local(outer: Outer) -> Inner:
            return Inner(outer.inner.day)

        return local, locals()
"""
DAY = date(2026, 5, 4)


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "annotated.py").write_text(dedent(MODULE))
    (tmp_path / "shapes.py").write_text("import dataclasses\n@dataclasses.dataclass\nclass Square:\n    side: int\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("annotated")
    for name in ("annotated", "shapes"):
        sys.modules.pop(name, None)


def bind(typed, **arguments):
    return typed.bind({name: json.dumps(value, default=str).encode() for name, value in arguments.items()})


def test_names_imported_for_type_checkers_are_resolved_without_changing_the_module(module):
    typed, day = TypedFunction(module.resolved), {"day": DAY}

    bound = bind(typed, job={"labels": day}, tool=day, row=day, pair=[DAY], square={"side": 2})

    assert typed.warnings() == []
    assert [*bound.values()] == [module.Job(day), module.Tool(DAY), day, (DAY,), sys.modules["shapes"].Square(2)]
    assert json.loads(typed.result.encode(module.resolved(**bound))) == {"job": {"labels": {"day": "2026-05-04"}}}
    assert not {"dt", "Labels", "Square"} & vars(module).keys()


def test_a_name_in_an_alias_that_is_evaluated_late_is_resolved(module):
    class TypeAliasType:
        """What the `type` statement makes, which Python 3.11 lacks."""

        __module__ = "annotated"
        __value__ = property(lambda self: eval("Job | Square", vars(module)))

    names = Names()
    names.resolve(TypeAliasType(), {})

    assert [record.__name__ for record in names.records] == ["Square", "Job"]
    assert "Square" not in vars(module)


def test_a_name_that_cannot_be_resolved_costs_only_its_own_check_and_is_reported(module):
    typed = TypedFunction(module.partly)

    bound = bind(typed, value={"day": DAY, "client": [{"a": 1}]}, other=1)

    assert bound == {"value": module.Partly(DAY, [{"a": 1}]), "other": 1}
    assert [warning.partition(", so")[0] for warning in typed.warnings()] == [
        "in the parameter `value` of `partly`, `Client` cannot be imported (No module named 'not_installed')",
        "in the parameter `other` of `partly`, `Nowhere` is not defined",
    ]


def test_classes_local_to_a_function_are_resolved_from_its_names(module):
    function, names = module.factory()

    assert bind(TypedFunction(function, names), outer={"inner": {"day": DAY}})["outer"].inner == names["Inner"](DAY)
    assert ["`Outer` is not defined" in warning for warning in TypedFunction(function).warnings()] == [True]


def test_describing_a_plain_task_imports_nothing_of_the_users(module):
    described = TypedFunction.describe_task(module.resolved, is_stub=False)

    assert "shapes" not in sys.modules
    assert json.loads(described["parameters"][1]["schema"])["properties"]["day"]["format"] == "date"


def test_a_default_can_be_written_with_pydantics_field():
    def batch(
        name: Annotated[str, Field(default="a")],
        size: int = Field(default=20, gt=0),
        tags: list[str] = Field(default_factory=list),  # noqa: B008
        salt: Base64Bytes = b"abcd",
        shop: int = Field(gt=0),
    ): ...

    typed = TypedFunction(batch)

    assert bind(typed, shop=1) == {"name": "a", "size": 20, "tags": [], "shop": 1}
    assert [(each["required"], each.get("default_value")) for each in typed.description["parameters"]] == [
        *((False, b'"a"'), (False, b"20"), (False, None), (False, b'"YWJjZA=="'), (True, None))
    ]
    with pytest.raises(ArgumentsRefused) as refusal:
        bind(typed, size=0)
    assert refusal.value.names == ["size", "shop"]


def test_a_class_with_no_json_form_is_reported_and_the_record_around_it_is_still_built():
    class Client: ...

    @dataclass
    class Job:
        client: Client

    def run(job: Job, fake: Client | None = None): ...

    typed = TypedFunction(run)

    assert bind(typed, job={"client": 1}) == {"job": Job(1)}
    assert ["`job` of `run`, `Client` has no JSON form" in warning for warning in typed.warnings()] == [True]
