"""A table's columns: where they come from, and how they are compared on an edge, in a run and between releases."""

import json
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from random import Random
from typing import Annotated, Any, Generic, Optional, TypedDict, TypeVar

import attrs
import pandas as pd
import pandera.polars
import pandera.typing.polars
import polars as pl
import pyarrow as pa
import pytest
from pandera.pandas import Category, DataFrameModel, Field
from pandera.typing import DataFrame, Index, Series
from pydantic import BaseModel, ConfigDict

from coordinator.checks.assignability import Level, TypeComparer
from coordinator.hosts.table_columns import require_columns
from coordinator.model.contract import Signature
from coordinator.model.schema import SchemaView
from coordinator.readers.arrow_file import read_table
from handler_sdk import Columns, File
from handler_sdk._codec import tables
from handler_sdk._codec.values import codec_for
from handler_sdk.testing import task_context
from tests.checks.test_compatibility import changes, handler, takes
from tests.project import SCHEMA

T = TypeVar("T")


@pytest.fixture(autouse=True)
def folder():
    with task_context():
        yield


def table(**types):
    return Annotated[pa.Table, Columns(types)]


def produced(annotation):
    return json.loads(codec_for(annotation).produces)


def accepted(annotation):
    return json.loads(codec_for(annotation).accepts)


class Orders(DataFrameModel):
    shop: str
    amount: Series[float] = Field(nullable=True, alias="Amount due")
    placed: Series[Annotated[pd.DatetimeTZDtype, "ns", "UTC"]]
    day: date
    count: pd.Int64Dtype = Field(coerce=True)
    kind: Category
    note: Optional[Series[str]]  # noqa: UP045
    id: Index[int] = Field(check_name=True)


class Monthly(DataFrameModel):
    month: float = Field(alias="month_.*", regex=True)
    shop: str


class Shops(DataFrameModel):
    shop: str


class Trips(pandera.polars.DataFrameModel):
    ok: bool
    n: pl.UInt8
    day: date
    at: datetime
    took: timedelta
    starts: time
    price: pl.Decimal
    stops: pl.List = pandera.polars.Field(dtype_kwargs={"inner": pl.String})


ARROW = pa.schema([pa.field("id", pa.int8(), nullable=False), ("shop", pa.dictionary(pa.int8(), pa.large_string()))])
ORDERS = 'shop: string, "Amount due": float | None, placed: timestamp, day: date, count: integer, kind: any'
TRIPS = "ok: boolean, n: integer, day: date, at: timestamp, took: duration, starts: time, price: decimal, stops: list"


@pytest.mark.parametrize(
    ("annotation", "name"),
    [
        (DataFrame[Orders], f"Table[{ORDERS}, note?: string, id: integer]"),
        (DataFrame[Monthly] | None, "Table[shop: string, ...] | None"),
        (pandera.typing.polars.DataFrame[Trips], f"Table[{TRIPS}]"),
        (list[pandera.typing.polars.LazyFrame[Trips]], f"list[Table[{TRIPS}]]"),
        (Annotated[pa.Table, ARROW], "Table[id: integer, shop: string]"),
        (Annotated[pd.DataFrame | None, ARROW], "Table[id: integer, shop: string] | None"),
        (Annotated[pl.DataFrame, pl.Schema({"n": pl.Float32})], "Table[n: float]"),
        (Annotated[pd.DataFrame, Monthly.to_schema()], "Table[shop: string, ...]"),
        (Annotated[File, Columns({"a\nb": "time | None"})], 'Table["a\\nb": time | None]'),
        (tuple[table(a="string"), table(b="date")], "tuple[Table[a: string], Table[b: date]]"),
        (DataFrame, "Table"),
    ],
)
def test_columns_are_read_from_what_people_write(annotation, name):
    assert SchemaView.of(produced(annotation)).name() == name


def test_they_are_read_in_the_fields_of_any_record():
    fields = {"a": DataFrame[Shops], "b": list[Annotated[pa.Table, ARROW]], "c": table(n="float") | None}
    made = {"__annotations__": fields, "__module__": __name__}
    config = {"model_config": ConfigDict(arbitrary_types_allowed=True)}
    records = [
        dataclass(type("Made", (), made)),
        attrs.define(type("Made", (), made)),
        TypedDict("Made", fields),
        type("Made", (BaseModel,), made | config),
    ]
    for record in records:
        [branch] = SchemaView.of(produced(record)).branches()
        names = [field.name() for field in branch.fields.values()]
        assert names == ["Table[shop: string]", "list[Table[id: integer, shop: string]]", "Table[n: float] | None"]
        value = record(a=pd.DataFrame({"shop": ["n"]}), b=[ARROW.empty_table()], c=None)
        read = codec_for(record).decode(codec_for(record).encode(value))
        assert (read["a"] if isinstance(read, dict) else read.a)["shop"].tolist() == ["n"]


def test_a_field_may_have_the_columns_that_panderas_own_hook_refuses():
    @dataclass
    class Made:
        trips: pandera.typing.polars.DataFrame[Trips]

    assert SchemaView.of(produced(Made)).branches()[0].fields["trips"].name() == f"Table[{TRIPS}]"


def test_a_subclass_of_a_frame_is_a_table_and_arrives_as_that_class():
    class Frame(pd.DataFrame, Generic[T]): ...

    class Lazy(pl.LazyFrame): ...

    text = codec_for(Frame[int]).encode(pd.DataFrame({"n": [1]}))

    assert type(codec_for(Frame[int]).decode(text)) is Frame
    assert codec_for(Lazy).decode(text).collect().to_dicts() == [{"n": 1}]
    assert type(codec_for(DataFrame[Orders]).decode(text)) is pd.DataFrame


def test_a_wrong_declaration_is_explained():
    with pytest.raises(ValueError, match=r"'n' is declared as 'int'.* integer"):
        Columns({"n": "int"})
    assert "annotates a table" in codec_for(Annotated[int, Columns({})]).problem


@pytest.mark.parametrize(
    ("has", "wants", "level", "problem"),
    [
        (table(a="integer", b="string"), table(a="float | None"), Level.FITS, ""),
        (table(a="any"), table(a="date"), Level.FITS, ""),
        (table(count="string"), Annotated[pa.Table, Columns({})], Level.FITS, ""),
        (Annotated[pa.Table, ARROW], table(shop="string"), Level.FITS, ""),
        (DataFrame[Monthly], table(month_1="float"), Level.FITS, ""),
        (DataFrame[Orders], DataFrame[Orders], Level.FITS, ""),
        (DataFrame[Orders], pl.DataFrame, Level.FITS, ""),
        (pl.DataFrame, DataFrame[Orders], Level.UNKNOWN, ""),
        (table(a="float | None"), table(a="float"), Level.SOMETIMES, "the column `a` may have nulls"),
        (DataFrame[Orders], table(note="string"), Level.SOMETIMES, "may lack the column `note`"),
        (table(a="float"), table(a="integer", b="date"), Level.NEVER, "is float, not integer; the table lacks the col"),
        (list[table(a="date")], list[table(a="timestamp")], Level.NEVER, "`a` is date, not timestamp"),
    ],
)
def test_an_edge_is_compared(has, wants, level, problem):
    fit = TypeComparer().fit(SchemaView.of(produced(has)), SchemaView.of(accepted(wants)))

    assert (fit.level, problem in fit.problem) == (level, True), fit


EVERY_TYPE = {
    "struct": pa.array([{"a": None, "b": [None]}, {"a": 1, "b": [1]}]),
    "list": pa.array([[None, None], None], pa.large_list(pa.int8())),
    "string": pa.array(["a", None]).dictionary_encode(),
    "boolean": pa.array([True, False]),
    "integer": pa.array([None, 1], pa.uint8()),
    "float": pa.array([0.5, float("nan")]),
    "decimal": pa.array([Decimal("1.5"), None]),
    "binary": pa.array([b"a", b"b"], pa.binary_view()),
    "date": pa.array([date(2026, 5, 4)] * 2),
    "timestamp": pa.array([datetime(2026, 5, 4)] * 2),
    "time": pa.array([time(1)] * 2),
    "duration": pa.array([timedelta(1)] * 2),
    "any": pa.nulls(2),
}


def test_a_files_columns_are_read_without_arrow_as_arrow_reads_them():
    whole = pa.concat_tables([pa.table(EVERY_TYPE)] * 3)
    expected = [(name, name, whole[name].null_count) for name in EVERY_TYPE]

    for written in (whole, pl.from_arrow(whole)):
        assert read_table(tables.write(written).path) == (expected, 6)
    assert [(c["name"], c["type"]) for c in produced(Annotated[pa.Table, whole.schema])["x-columns"]] == [
        (name, name) for name in EVERY_TYPE
    ]


def test_a_damaged_file_is_refused_or_read_and_nothing_else():
    path, random = tables.write(pa.table(EVERY_TYPE)).path, Random(0)
    whole, refused = path.read_bytes(), 0
    for _ in range(300):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[random.randrange(len(whole))] = random.randrange(256)
        path.write_bytes(random.choice([damaged, damaged, b"", whole[:-1]]))
        try:
            read_table(path)
        except ValueError as error:
            refused += "is not a table" in str(error)

    assert refused > 150


@pytest.mark.parametrize(
    ("value", "annotation", "problem"),
    [
        (pa.table({"a": [1], "b": ["x"]}), table(a="float"), None),
        (pd.DataFrame({"a": []}), table(a="string"), None),
        (pd.DataFrame({"a": [float("nan")]}), table(a="string | None"), None),
        (pd.DataFrame({"b": [1]}, index=pd.RangeIndex(1, name="a")), table(a="integer"), None),
        (pa.table({"b": [1]}), table(a="integer") | table(b="integer"), None),
        (pa.table({"b": [1]}), table(a="integer") | File, None),
        (pa.table({"amuont": [1]}), table(amount="float"), r"lacks the column `amount` \(it has `amuont`\)"),
        (pd.DataFrame({"a": [0.5, float("nan")]}), table(a="float"), "the column `a` has nulls"),
        ({"k": [None, pl.DataFrame({"a": ["x"]})]}, dict[str, list[table(a="date") | None]], r"at `k\[1\]`, .* string"),
        (File(__file__), table(a="float"), "is not a table"),
    ],
)
def test_a_run_compares_the_file(value, annotation, problem):
    text = codec_for(Any).encode(value)

    if problem is None:
        require_columns(text, accepted(annotation), "load")
    else:
        with pytest.raises(ValueError, match=f"that `load` declares: .*{problem}"):
            require_columns(text, accepted(annotation), "load")


@pytest.mark.parametrize(
    ("old", "new", "in_result", "in_parameter"),
    [
        (table(a="date"), table(a="date", b="date"), None, "now needs the column `b`"),
        (table(a="date", b="date"), table(a="date"), "no longer has the column `b`", None),
        (table(a="integer"), table(a="float"), "had the column `a` as integer, and now as float", None),
        (
            table(a="float"),
            table(a="integer"),
            "and now as integer",
            "took the column `a` as float, and now as integer",
        ),
        (table(a="date"), table(a="date | None"), "may now have nulls in the column `a`", None),
        (table(a="date | None"), table(a="date"), None, "no longer takes nulls in the column `a`"),
        (table(a="date"), pa.Table, "no longer declares its columns", None),
        (pa.Table, table(a="date"), None, "now needs the column `a`"),
    ],
)
def test_a_dropped_or_retyped_column_is_a_breaking_change(old, new, in_result, in_parameter):
    of_result = changes(handler(returns=produced(old)), handler(returns=produced(new)))
    of_parameter = changes(handler(takes(old)), handler(takes(new)))

    for found, expected in ((of_result, in_result), (of_parameter, in_parameter)):
        assert [change.endswith(expected or "") for change in found] == [True] * bool(expected), found


def test_a_contract_from_before_columns_still_matches_its_host_and_one_with_other_columns_does_not():
    bare, one, other = (Signature("load", {}, produced(kind)) for kind in (pa.Table, table(a="date"), table(b="date")))

    assert (bare.takes_the_same(one), one.takes_the_same(other)) == (True, False)


def test_the_commands_show_and_compare_columns(project):
    project.write(
        "dags/d.yaml",
        f"{SCHEMA}dag_id: d\ntasks:\n- {{id: make, run: {{}}}}\n- {{id: total, run: {{orders: {{$x: make}}}}}}\n",
    )
    project.write(
        "dags/handlers.py",
        """
        from typing import Annotated
        import pyarrow as pa
        from handler_sdk import task_handler

        @task_handler
        def make() -> pa.Table:
            return pa.table({"amount_eur": [1.5]})

        @task_handler
        def total(orders: Annotated[pa.Table, pa.schema({"amount": pa.float64()})]): ...
        """,
    )

    result = project.json("run", "d")

    assert result.diagnostics == []
    assert result.states == {"make": "success", "total": "failed"}
    assert result.tasks["total"]["error"].splitlines() == [
        "the argument `orders` does not have the columns that `total` declares: "
        "the table lacks the column `amount` (it has `amount_eur`)",
        "`orders` comes from the task `make`",
    ]
    assert "total(orders: Table[amount: float])" in project.text("handlers").stdout
