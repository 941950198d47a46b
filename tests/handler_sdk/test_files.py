"""How the Python SDK passes files and tables."""

import json
import os
import subprocess
import sys
from collections import UserList
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel, ConfigDict

from handler_sdk import _session
from handler_sdk._codec.plain_tasks import open_files, store_files, taking_files
from handler_sdk._codec.values import ValueRefused, codec_for
from handler_sdk._files import File, MediaType
from handler_sdk.testing import task_context

Csv = Annotated[File, MediaType("text/csv")]
ARROW = "application/vnd.apache.arrow.file"
COLUMNS = {"n": [1, 2], "name": ["a", None]}
TABLES = {
    pd.DataFrame: pd.DataFrame(COLUMNS),
    pl.DataFrame: pl.DataFrame(COLUMNS),
    pl.LazyFrame: pl.LazyFrame(COLUMNS),
    pa.Table: pa.table(COLUMNS),
    pa.RecordBatch: pa.record_batch(COLUMNS),
}


@dataclass
class Export:
    parts: list[Csv]
    frame: pd.DataFrame | None = None


class Report(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    summary: Csv
    frame: pl.DataFrame


@pytest.fixture(autouse=True)
def folder():
    with task_context():
        yield Path(_session.current().file_folder)


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text("1,tea\n")
    return tmp_path / "orders.csv"


def trip(value, produced, wanted=None):
    return codec_for(wanted or produced).decode(codec_for(produced).encode(value))


def columns_of(table):
    return pa.table(table.collect() if isinstance(table, pl.LazyFrame) else table).to_pydict()


def test_a_file_from_elsewhere_is_copied_under_its_own_name_and_gets_the_declared_media_type(orders, folder):
    link = folder / "link.csv"
    link.symlink_to(orders)

    export = trip(Export([File(orders), File(orders), File(link)]), Export)
    orders.unlink()

    assert [part.path.name for part in export.parts] == ["orders.csv", "orders.csv", "link.csv"]
    assert {(part.path.read_text(), part.media_type) for part in export.parts} == {("1,tea\n", "text/csv")}
    assert all(part.path.is_relative_to(folder) for part in export.parts)


def test_a_new_file_and_a_given_one_are_not_copied(orders):
    made = File.new("a.bin")
    made.path.write_bytes(b"\xff")
    given = codec_for(File).decode(json.dumps({"$file": str(orders), "media_type": "text/csv", "size": 6}).encode())

    assert json.loads(codec_for(Any).encode([made, given])) == [
        {"$file": os.fspath(made), "media_type": "application/octet-stream"},
        {"$file": str(orders), "media_type": "text/csv"},
    ]


def test_a_dict_that_looks_like_a_file_is_never_copied(orders, folder):
    codec_for(dict).encode({"$file": str(orders), "media_type": "text/csv"})

    assert not list(folder.iterdir())


def test_a_file_that_is_missing_or_of_another_media_type_is_refused(orders):
    with pytest.raises(ValueRefused, match=r"`parts\[0\]`, .*absent.csv` is missing"):
        codec_for(Export).encode(Export([File(orders.with_name("absent.csv"))]))
    with pytest.raises(ValueRefused, match="not a regular file"):
        codec_for(File).encode(File(orders.parent))
    with pytest.raises(ValueRefused, match="is image/png, not text/csv"):
        codec_for(Csv).encode(File(orders, "image/png"))
    with pytest.raises(ValueRefused, match="is image/png, not text/csv"):
        trip(File(orders, "image/png"), File, Csv)
    with pytest.raises(ValueRefused, match="cannot be read as a table"):
        trip(File(orders), File, pa.Table)
    with pytest.raises(ValueRefused, match="should be a file"):
        trip(orders, Path, File)
    with pytest.raises(ValueError, match="no folder"):
        File.new("../orders.csv")
    assert trip(File(orders, "Text/CSV; charset=utf-8"), Csv, Annotated[File, MediaType("text/*")])


def test_files_are_refused_clearly_where_they_cannot_be_stored(orders):
    _session.current().file_folder = ""

    for value in (File(orders), TABLES[pa.Table]):
        with pytest.raises(ValueRefused, match=r"^at `a`, files cannot be passed on here"):
            codec_for(Any).encode({"a": value})


def test_the_schema_has_the_media_type():
    for annotation, rest in [
        (File, {}),
        (Csv, {"contentMediaType": "text/csv"}),
        (pa.Table, {"contentMediaType": ARROW}),
    ]:
        codec = codec_for(annotation)
        for schema in (codec.accepts, codec.produces, codec.produces_in_airflow):
            assert json.loads(schema) == {"type": "object", "format": "file", **rest}


@pytest.mark.parametrize("produced", TABLES)
def test_the_consumer_chooses_the_library_or_gets_the_producers(produced):
    for wanted in [*TABLES, Any]:
        table = trip(TABLES[produced], produced, wanted)

        assert type(table) is (produced if wanted is Any else wanted)
        assert columns_of(table) == COLUMNS
    assert trip(TABLES[produced], Any, File).media_type == ARROW


def test_tables_and_files_cross_inside_records_whether_typed_or_not(orders):
    report = trip(Report(summary=File(orders), frame=TABLES[pl.DataFrame]), Report)
    loose = trip({"all": [Export([], TABLES[pd.DataFrame]), File(orders)]}, dict[str, list])["all"]

    assert (report.summary.media_type, columns_of(report.frame)) == ("text/csv", COLUMNS)
    assert loose[0]["frame"].equals(TABLES[pd.DataFrame])
    assert loose[1].path.read_text() == "1,tea\n"


def test_an_arrow_table_is_mapped_and_not_copied():
    chunks = [pa.array([word] * 100_000).dictionary_encode() for word in "ab"]
    text = codec_for(pa.Table).encode(pa.table({"word": pa.chunked_array(chunks)}))
    before = pa.total_allocated_bytes()

    table = codec_for(pa.Table).decode(text)

    assert pa.total_allocated_bytes() - before < 1000
    assert (table["word"][0].as_py(), table["word"][-1].as_py()) == ("a", "b")


def test_a_plain_task_gives_and_takes_tables(orders, tmp_path):
    @taking_files
    def task(rows: list[pl.DataFrame], raw: File, anything, count=0):
        return rows, raw, anything

    untouched = [{"n": 1}]
    stored = store_files({"frame": TABLES[pd.DataFrame], "rest": (File(orders), untouched)}, str(tmp_path / "out"))
    frame = stored["frame"]
    rows, raw, anything = task(UserList([frame, open_files(frame)]), frame, anything=stored)

    assert stored["rest"][1] is untouched
    assert Path(frame["$file"]).is_relative_to(tmp_path / "out")
    assert [(type(table), columns_of(table)) for table in rows] == [(pl.DataFrame, COLUMNS)] * 2
    assert (raw.media_type, type(anything["frame"]), type(anything["rest"][0])) == (ARROW, pd.DataFrame, File)


def test_no_table_library_is_imported_unless_used_and_none_is_imported_late():
    script = """if True:
        import sys
        from handler_sdk._codec.functions import TypedFunction
        from handler_sdk.testing import task_context

        def plain(rows: list[dict]): return rows
        typed = TypedFunction(plain)
        typed.warm_up()
        typed.result.encode(typed.bind({"rows": b'[{"a": 1}]'}))
        assert not {"pandas", "polars", "pyarrow", "numpy"} & sys.modules.keys()

        import pyarrow as pa
        def make() -> pa.Table: return pa.table({"n": [1]})
        typed = TypedFunction(make)
        typed.warm_up()
        with task_context():
            loaded = set(sys.modules)
            typed.result.decode(typed.result.encode(make()))
            assert sys.modules.keys() == loaded, sys.modules.keys() - loaded
    """

    subprocess.run([sys.executable, "-c", script], check=True)
