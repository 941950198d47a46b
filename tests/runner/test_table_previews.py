"""The previews of tables: right for every type, masked, and at a cost that does not grow with the table."""

import json
import random
import sys
import tracemalloc
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import click
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from coordinator.model.masking import Masker
from coordinator.model.schema import TABLE
from coordinator.model.table_preview import take_previews
from coordinator.render.tables import draw_table
from coordinator.runner.table_previews import with_previews

MOMENT = datetime(2026, 7, 1, 12, 30, tzinfo=UTC)
LONG = "a text that does not fit in its view"
CELLS = [
    (pa.bool_(), True, "true"),
    (pa.int8(), -128, "-128"),
    (pa.uint64(), 2**64 - 1, "18446744073709551615"),
    (pa.float32(), 0.1, "0.1"),
    (pa.float64(), float("nan"), "NaN"),
    (pa.decimal128(20, 10), Decimal("-0.0000000125"), "-0.0000000125"),
    (pa.decimal256(50, 2), Decimal("9" * 48 + ".50"), "9" * 48 + ".50"),
    (pa.string(), "żółw 🐢", "żółw 🐢"),
    (pa.large_string(), "", ""),
    (pa.string_view(), LONG, LONG),
    (pa.string_view(), "short", "short"),
    (pa.binary(), b"\x00a", r"b'\x00a'"),
    (pa.binary(2), b"ab", "b'ab'"),
    (pa.uuid(), uuid.UUID(int=5).bytes, str(uuid.UUID(int=5))),
    (pa.date32(), date(1969, 7, 20), "1969-07-20"),
    (pa.date64(), date(2026, 1, 2), "2026-01-02"),
    (pa.time32("s"), time(1, 2, 3), "01:02:03"),
    (pa.time64("us"), time(1, 2, 3, 400), "01:02:03.0004"),
    (pa.timestamp("ns"), -1, "1969-12-31 23:59:59.999999999"),
    (pa.timestamp("s", "Europe/Oslo"), MOMENT, "2026-07-01 14:30:00+02:00"),
    (pa.timestamp("ms", "-03:30"), MOMENT, "2026-07-01 09:00:00-03:30"),
    (pa.timestamp("s"), 2**60, f"<out of range: {2**60}>"),
    (pa.duration("ms"), -timedelta(seconds=1.5), "-0:00:01.5"),
    (pa.month_day_nano_interval(), (1, 2, 3), "<interval>"),
    (pa.list_(pa.int64()), [1, None], "[1, null]"),
    (pa.large_list(pa.list_(pa.string(), 1)), [["a"], ["b"]], '[["a"], ["b"]]'),
    (pa.list_view(pa.int8()), [7, 8], "[7, 8]"),
    (
        pa.struct({"user": pa.string(), "password": pa.string()}),
        {"user": "u", "password": "p"},
        '{"user": "u", "password": "***"}',
    ),
    (pa.map_(pa.string(), pa.string()), [("api_key", "k")], '{"api_key": "***"}'),
    (pa.dictionary(pa.int8(), pa.string()), "north", "north"),
    (pa.run_end_encoded(pa.int32(), pa.string()), "again", "again"),
    (pa.null(), None, None),
]


@pytest.fixture
def stored(tmp_path):
    def write(table, rows_in_a_batch=None, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.arrow"
        with pa.ipc.new_file(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, rows_in_a_batch)
        return path

    return write


def previews(value, masker=None):
    text = with_previews(json.dumps(value).encode(), Path, masker or Masker())
    return take_previews(json.loads(text))[1]


def preview(path, masker=None):
    return previews({"$file": str(path), "media_type": TABLE}, masker)[""]


def as_airflow_sends(frame):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pandas(frame), sink)
    return {"__classname__": "pandas.DataFrame", "__version__": 1, "__data__": sink.getvalue().hex().decode()}


@pytest.mark.parametrize("rows_in_a_batch", [None, 3])
def test_every_type_is_read_with_its_nulls_in_one_batch_or_many(stored, rows_in_a_batch):
    union = pa.UnionArray.from_sparse(pa.array([0] * 12, pa.int8()), [pa.array(range(12))])
    columns = [union, *(pa.array([None, value, value] * 4, kind) for kind, value, _ in CELLS)]
    found = preview(stored(pa.table(columns, [f"c{n}" for n in range(len(columns))]), rows_in_a_batch))
    texts, nulls = ["<union>", *(text for *_, text in CELLS)], ["<union>", *[None] * len(CELLS)]
    assert found.rows == ([nulls, texts, texts] * 4)[:10]
    assert (found.row_count, found.column_count) == (12, len(columns))


def test_what_polars_writes_is_read_in_both_its_layouts(tmp_path):
    frame = pl.DataFrame({"shop": pl.Series(["n", LONG], dtype=pl.Categorical), "tags": [[LONG], None]})
    for level in (pl.CompatLevel.oldest(), pl.CompatLevel.newest()):
        frame.write_ipc(tmp_path / "f.arrow", compat_level=level)
        found = preview(tmp_path / "f.arrow")
        assert found.columns == [("shop", "string"), ("tags", "list")]
        assert found.rows == [["n", f'["{LONG}"]'], [LONG, None]]


def test_a_long_wide_table_with_huge_cells_costs_little(stored):
    huge = {"text": ["x" * 20_000_000], "items": pa.ListArray.from_arrays([0, 5_000_000], pa.repeat(1, 5_000_000))}
    paths = (
        stored(pa.table(huge | {f"c{n}": [n] for n in range(300)})),
        stored(pa.table({"n": pa.repeat(7, 3_000_000)})),
    )
    tracemalloc.start()
    wide, long = map(preview, paths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert (wide.column_count, len(wide.columns), max(map(len, wide.rows[0]))) == (302, 100, 100)
    assert (long.title, long.rows) == ("table of 3,000,000 rows and 1 column", [["7"]] * 10)
    assert draw_table(wide).endswith("c97 (integer), and 202 more")


def test_secrets_are_masked_before_a_cell_is_cut_and_in_every_column(stored):
    masker = Masker()
    masker.add("known-secret")
    cells = {
        "cut": "x" * 90 + "known-secret" * 3,
        "password": "hunter22",
        "url": "db://me:hunter22@host",
        "payload": '{"token": "inner"}',
        "token_count": 5,
    }
    path = stored(pa.table({name: [value] for name, value in cells.items()}))
    assert preview(path, masker).rows == [["x" * 90 + "*" * 9, "***", "db://me:***@host", '{"token": "***"}', "5"]]
    assert previews({"credentials": [{"$file": str(path), "media_type": TABLE}]})["credentials[0]"].rows == []


def test_a_terminal_gets_each_row_on_one_line_and_nothing_to_obey(stored):
    table = pa.table({"a\x1b[2J": ["::error::x", "two\nlines\x1b]0;t\x07", "東京"], "n": [1, 22, None]})
    assert click.unstyle(draw_table(preview(stored(table)))).splitlines() == [
        r"  a\x1b[2J                      n",
        r"  string                  integer",
        r"  : :error::x                    1",
        r"  two\nlines\x1b]0;t\x07       22",
        r"  東京                       null",
    ]


def test_a_file_whose_rows_cannot_be_read_says_why(stored, tmp_path):
    table = pa.table({"n": [1, 2], "s": pa.array(["a", "b"]).dictionary_encode(), "l": [[1.5], []]})
    compressed = preview(stored(table, compression="lz4"))
    assert (compressed.row_count, compressed.rows, "compressed" in compressed.note) == (2, [], True)
    assert "No such file" in preview(tmp_path / "gone").note
    path, chance = stored(table), random.Random(0)
    whole, notes = path.read_bytes(), set()
    for _ in range(600):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.write_bytes(damaged)
        notes.add(preview(path).note)
    assert {None, "Its file is not in Arrow's IPC file format."} <= notes


def test_frames_that_airflow_has_written_into_a_value_give_way_to_their_previews(monkeypatch):
    frame = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=500), "shop": pd.Categorical(["n"] * 500)})
    value = {"all": as_airflow_sends(frame), "none": [as_airflow_sends(frame[:0])]}
    found = previews(value)
    assert (found["all"].row_count, found["all"].rows[1]) == (500, ["2026-01-02 00:00:00", "n"])
    assert (found["none[0]"].row_count, found["none[0]"].columns[0]) == (0, ("day", "timestamp"))
    assert "not the Parquet" in previews(value["all"] | {"__data__": "00"})[""].note
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "install pyarrow" in previews(value)["all"].note


def test_a_long_frame_is_neither_copied_nor_decoded_whole():
    numbers = np.random.default_rng(0).random(1_000_000)
    text = json.dumps([as_airflow_sends(pd.DataFrame({"n": numbers})), "after"]).encode()
    tracemalloc.start()
    shown = with_previews(text, Path, Masker())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    value, found = take_previews(json.loads(shown))
    assert peak < len(text) / 4
    assert value == ["<table of 1,000,000 rows and 1 column>", "after"]
    assert [float(cell) for [cell] in found["[0]"].rows] == numbers[:10].tolist()


def test_a_runs_summary_and_a_call_show_a_table_and_the_call_still_prints_json(project):
    project.handlers(
        'import pyarrow as pa\n@handler\ndef make() -> pa.Table:\n return pa.table({"n": [4], "secret": ["abcd"]})'
    )
    project.dag("tasks: [{id: make, run: {}}]")
    drawn = "        n  secret\n  integer  string\n        4  ***\n"
    summary, call = project.text("run", "d").stdout, project.text("call", "d", "make")
    assert "make returned a table of 1 row and 2 columns, in .coordinator/runs/1/" in summary
    assert drawn in summary
    assert drawn in call.stderr
    assert call.report.keys() == {"$file", "media_type", "size"}
    logs = project.json("logs", "last", "make", "--xcom", "return_value").report
    assert (logs["value"].keys(), logs["tables"][""]["rows"]) == (call.report.keys(), [["4", "***"]])
