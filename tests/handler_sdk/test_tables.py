"""A table arrives equal, or its producer fails and names the column."""

import shutil
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal as assert_polars_equal

from handler_sdk._codec import tables
from handler_sdk._codec.values import ValueRefused, codec_for
from handler_sdk._files import File
from handler_sdk.testing import task_context
from tests.handler_sdk.generated_frames import BIG, KEYS, ODD, OSLO, VALUES, categorical, generated_frame

SEEDS = range(200)
STORED = Path(__file__).parent / "stored"


@pytest.fixture(autouse=True)
def folder():
    with task_context():
        yield


def trip(table, wanted=None):
    return codec_for(wanted or type(table)).decode(codec_for(type(table)).encode(table))


def cells(values):
    """Equal only for the same values, with the same offsets."""
    if isinstance(getattr(values, "dtype", None), pd.CategoricalDtype):
        return [cells(values.dtype.categories[code]) if code >= 0 else None for code in values.array.codes]
    if isinstance(values, dict):
        return {key: cells(item) for key, item in values.items()}
    if pd.api.types.is_list_like(values):
        return [cells(item) for item in values]
    if pd.isna(values):
        return None
    return pd.Timestamp(values).isoformat() if isinstance(values, datetime) else values


def parts(frame):
    """Each column, and each level of the index and of the labels."""
    levels = [
        axis.set_names([None] * axis.nlevels).get_level_values(n) for axis in frame.axes for n in range(axis.nlevels)
    ]
    return [*levels, *(frame.iloc[:, position] for position in range(frame.shape[1]))]


def assert_equal(read, frame):
    assert (read.index.names, read.columns.names) == (frame.index.names, frame.columns.names)
    for one, other in zip(parts(read), parts(frame), strict=True):
        assert cells(one) == cells(other)
        # pandas tells the classes for one zone apart.
        assert one.dtype == other.dtype or "tzfile" in repr(other.dtype)


def test_a_generated_frame_arrives_equal_also_when_arrow_reorders_its_rows_and_columns():
    outcomes = Counter()
    for seed in SEEDS:
        frame, is_odd = generated_frame(seed)
        try:
            text = codec_for(pd.DataFrame).encode(frame)
        except ValueRefused as error:
            assert is_odd, (seed, error)
            assert str(error).startswith(("the column", "the index")), seed
            outcomes["refused"] += 1
            continue
        outcomes["sent"] += 1
        assert_equal(codec_for(pd.DataFrame).decode(text), frame)

        table, random = codec_for(pa.Table).decode(text), Random(seed)
        rows = random.sample(range(len(frame)), len(frame))
        order = random.sample(range(table.num_columns), table.num_columns)
        reshaped = table.select(order).take(pa.array(rows, pa.int8()))
        expected = frame.iloc[rows, [position for position in order if position < frame.shape[1]]]
        if table.num_columns == frame.shape[1]:
            expected = expected.reset_index(drop=True)
        assert_equal(trip(reshaped, pd.DataFrame), expected)

    assert outcomes["sent"] > 5 * outcomes["refused"] > 0


@pytest.mark.parametrize("is_categorical", [False, True])
def test_values_and_ids_stay_together_when_polars_reorders_them(is_categorical):
    for name, values in (KEYS if is_categorical else KEYS | VALUES).items():
        frame = pd.DataFrame({"value": categorical(values) if is_categorical else pd.Series(values), "n": [2, 0, 3, 1]})
        frame.index = pd.RangeIndex(101, 105, name="id")

        read = trip(trip(frame, pl.DataFrame).sort("n").select("id", "n", "value"), pd.DataFrame)

        expected = frame.sort_values("n")
        assert read["id"].tolist() == expected.index.tolist(), name
        assert cells(read["value"]) == cells(expected["value"]), name


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(),
        pd.DataFrame(index=range(3)),
        pd.DataFrame([[1, 2]], columns=OSLO[:2], index=pd.date_range("2026-01-31", periods=1, freq="ME")),
        pd.DataFrame([[1, 2, 3]], columns=["shop", 2025, None]),
        pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples([("shop", ""), ("amount", 2025)])),
        pd.DataFrame([[1, 2]], columns=pd.Index([("a", 1), ("b", 2)], tupleize_cols=False)),
        pd.DataFrame({"a": [1], "b": [2]}).groupby("a").agg(["min", "max"]),
        pd.DataFrame({"a": [1, 2], "b": pd.Categorical(["x", "y"]), "c": pd.array([1, None], "Int8")}, index=OSLO[:2]),
        *(pd.DataFrame({"a": values}) for values in VALUES.values()),
    ],
)
def test_a_frame_keeps_the_classes_of_its_values_and_can_be_changed(frame):
    frame.attrs = {"source": "shop"}

    read = trip(frame)

    pd.testing.assert_frame_equal(read, frame, check_exact=True)
    assert (read.astype(object).map(type).equals(frame.astype(object).map(type)), read.attrs) == (True, frame.attrs)
    for position in range(read.shape[1]):
        if not isinstance(read.dtypes.iloc[position], pd.ArrowDtype):
            read.iat[0, position] = read.iat[-1, position]


def test_what_arrow_replaces_or_adds_is_read_as_it_now_is():
    frame = pd.DataFrame({2025: pd.array([1, 2], "Int64"), 2026: OSLO[:2]}, index=pd.Index(["a", "b"], name="id"))
    table = trip(frame, pa.Table)
    table = table.set_column(0, "2025", pa.array([0.5, 1.5])).append_column("note", pa.array(["x", "y"]))
    table = table.set_column(1, "2026", table["2026"].cast(pa.timestamp("us", "UTC")))

    read = trip(table, pd.DataFrame)

    assert read.to_dict("list") == {2025: [0.5, 1.5], 2026: list(OSLO[:2]), "note": ["x", "y"]}
    assert (read.index.tolist(), str(read[2026].dt.tz)) == (["a", "b"], "UTC")
    assert trip(table.drop_columns("id"), pd.DataFrame).index.tolist() == [0, 1]
    assert trip(frame, pa.Table).to_pandas().index.tolist() == ["a", "b"]


def test_a_range_that_is_only_in_pyarrows_metadata_is_not_put_on_other_rows():
    table = pa.Table.from_pandas(pd.DataFrame({"n": [2, 1]}, index=range(101, 103)))

    assert trip(table.sort_by("n"), pd.DataFrame).index.tolist() == [0, 1]


def test_a_polars_table_arrives_equal_in_each_library():
    frame = pl.DataFrame(
        {
            "id": [BIG, None],
            "ids": [[BIG, None], []],
            "times": [[datetime(2026, 5, 4, tzinfo=UTC)], None],
            "record": pl.Series([{"at": datetime(2026, 5, 4)}, None], dtype=pl.Struct({"at": pl.Datetime("ns")})),
            "vector": pl.Series([[1.0], [2.0]], dtype=pl.Array(pl.Float32, 1)),
            "kind": pl.Series(["b", None], dtype=pl.Categorical),
            "size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "m", "l"])),
            "price": [Decimal("1.50"), None],
            "day": [date(2026, 5, 4), None],
            "time": [time(1), None],
            "took": [timedelta(1), None],
            "nothing": [None, None],
        }
    )

    assert_polars_equal(trip(frame), frame)
    assert_polars_equal(trip(trip(frame, pa.Table), pl.DataFrame), frame)
    read = trip(frame, pd.DataFrame)
    assert {name: cells(column) for name, column in read.items()} == cells(frame.to_dict(as_series=False))


def test_a_zone_that_polars_lacks_is_a_refusal_that_names_the_column():
    frame = pd.DataFrame({"n": [1], "at": pd.to_datetime(["2026-05-04T10:00+05:30"])})

    with pytest.raises(ValueRefused, match=r"the column `at` has the time zone `\+05:30`, which polars lacks"):
        trip(frame, pl.DataFrame)


@pytest.mark.parametrize("present", ["a", 7, date(2026, 5, 4), [1], np.array([1.5]), None], ids=repr)
@pytest.mark.parametrize(
    "marks", [[np.nan], [Decimal("NaN")], [None, np.nan], [pd.NA, None, pd.NaT, np.nan, None]], ids=repr
)
def test_each_missing_object_keeps_its_mark(present, marks):
    values = [present, *marks, present]

    read = trip(pd.DataFrame({"x": pd.Series(np.fromiter(values, object), dtype=object)}), pd.DataFrame)

    assert list(map(repr, read["x"])) == list(map(repr, values))


def test_marks_never_land_on_rows_that_another_library_has_moved():
    table = trip(pd.DataFrame({"x": pd.Series(["a", np.nan, pd.NA, "b"], dtype=object)}), pa.Table)

    assert table["x"].null_count == 2
    assert trip(table.sort_by("x"), pd.DataFrame)["x"].tolist() == ["a", "b", None, None]
    assert trip(table.slice(2), pd.DataFrame)["x"].tolist() == [None, "b"]


def test_dictionaries_that_are_no_categories_reach_pandas():
    repeated = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], pa.uint32()), ["a", "a", None])

    assert cells(trip(pa.table({"word": repeated}), pd.DataFrame)["word"]) == ["a", "a", None]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        *((pd.DataFrame({"odd": values}), "the column `odd`") for name, values in ODD.items() if name != "uuid"),
        (pd.DataFrame({"a": 1}, index=pd.Index(ODD["offsets"], name="at")), "the index `at` cannot be sent: row 1"),
        (pd.DataFrame({1: [1], "1": [2]}), "two columns have the name `1`"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns have the name `a`"),
        (pd.DataFrame([[1, 2]], columns=["a", date(2026, 5, 4)]), "the columns' names"),
        (pl.DataFrame({"thing": [object()]}), "the column `thing` holds Python objects"),
    ],
)
def test_a_table_that_arrow_would_change_is_refused(frame, message):
    with pytest.raises(ValueRefused, match=f"^at `frame`, {message}"):
        codec_for(dict).encode({"frame": frame})


def test_a_frame_that_release_0_1_stored_opens_whole_and_its_ids_follow_their_rows(tmp_path):
    shutil.copy(STORED / "frame-0.1.arrow", tmp_path / "pandas.DataFrame.arrow")
    file = File(tmp_path / "pandas.DataFrame.arrow")
    expected = pd.DataFrame(
        {"count": pd.array([8, None], "Int64"), "tags": [["a"], []], "vector": [np.array([0.5]), np.array([1.0])]},
        index=pd.RangeIndex(101, 103, name="id"),
    )

    read = tables.read(file, pd.DataFrame)
    reshaped = trip(tables.read(file, pa.Table).select(["vector", "count", "id"]).take([1, 0]), pd.DataFrame)

    pd.testing.assert_frame_equal(read, expected)
    assert read["tags"].tolist() == [["a"], []]
    pd.testing.assert_frame_equal(reshaped, expected.iloc[::-1, [2, 0]])
