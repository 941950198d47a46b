"""Makes pandas frames, ordinary and odd, from a seed."""

import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import tz

BIG = 2**60 + 1
DAYS = pd.date_range("2026-03-28", periods=4)
OSLO = DAYS.tz_localize("Europe/Oslo")
PLUS_TWO = timezone(timedelta(hours=2))


def objects(*values):
    return pd.Series(list(values), dtype=object)


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


# Each has four values. These can also be an index, labels or categories.
KEYS = {
    "int": [3, 1, BIG, -2],
    "consecutive": pd.RangeIndex(101, 105),
    "uint8": np.array([1, 2, 3, 255], "uint8"),
    "uint64": np.array([1, 2, 3, 2**64 - 1], "uint64"),
    "float": [0.5, np.inf, -1.0, np.nan],
    "float32": np.array([0.1, 2, 3, 4], "float32"),
    "bool": [False, True, False, True],
    "text": ["north", "", "2025", None],
    "text objects": objects("a", "b", "c", np.nan),
    "string": pd.array(["a", "b", "c", None], "string"),
    "python string": pd.array(["a", "b", "c", None], "string[python]"),
    "bytes": objects(b"a", b"\xff", b"", None),
    "Int64": pd.array([BIG, 1, 2, None], "Int64"),
    "Float32": pd.array([0.5, 1, 2, None], "Float32"),
    "boolean": pd.array([True, False, None, True], "boolean"),
    "int objects": objects(BIG, 1, 2, None),
    "decimal": objects(Decimal("1.50"), Decimal("2.25"), Decimal("-3.00"), None),
    "date": objects(*DAYS.date[:3], None),
    "time": objects(time(1), time(2, 3, 4, 5), time(3), None),
    "datetime objects": objects(*(datetime(2026, 5, n, tzinfo=PLUS_TWO) for n in (1, 2, 3)), pd.NaT),
    "days": DAYS,
    "seconds": DAYS.as_unit("s"),
    "nanoseconds": DAYS.as_unit("ns") + pd.Timedelta(1),
    "zoned": OSLO,
    "offset": DAYS.tz_localize(PLUS_TWO),
    "dateutil": DAYS.tz_localize(tz.gettz("Asia/Tokyo")),
    "timedelta": pd.to_timedelta([1, 2, 3, None], unit="h"),
    "period": pd.period_range("2026-01", periods=4, freq="M"),
    "interval": pd.interval_range(0, 4),
    "zoned interval": pd.interval_range(OSLO[0], periods=4),
    "arrow int": arrow([BIG, 1, 2, None]),
    "arrow text": arrow(["a", "b", "c", None]),
    "arrow decimal": arrow([Decimal("1.5"), Decimal("2.5"), Decimal("3.5"), None]),
    "arrow time": arrow(list(OSLO)),
}
VALUES = {
    "float16": np.array([0.5, 1, 2, np.nan], "float16"),
    "bins": pd.cut([1, 5, 9, 99], [0, 3, 10]),
    "nothing": objects(None, None, None, None),
    "lists": objects([BIG, None], [], None, [1]),
    "records": objects({"n": BIG, "at": [date(2026, 5, 4)]}, None, {"n": None, "at": []}, None),
    "vectors": objects(np.array([0.5]), np.array([1.0, np.nan]), None, np.array([])),
    "arrow dictionary": pd.arrays.ArrowExtensionArray(pa.array(["a", "b", None, "a"]).dictionary_encode()),
    "arrow list": arrow([[BIG, None], [], None, [1]]),
    "arrow struct": arrow([{"n": BIG}, None, {"n": None}, {"n": 1}]),
    "arrow map": arrow([[("a", 1)], [], None, []], pa.map_(pa.string(), pa.int8())),
}
# Arrow cannot hold these, at least in some of its releases.
ODD = {
    "mixed": objects(1, "a", 2.5, None),
    "text and bytes": objects("a", b"b", "c", "d"),
    "huge": objects(2**70, 1, 2, 3),
    "offsets": objects(*(datetime(2026, 5, n, tzinfo=(UTC, PLUS_TWO)[n % 2]) for n in range(1, 5))),
    "dates and times": objects(date(2026, 5, 4), datetime(2026, 5, 4, 1), None, date(2026, 5, 5)),
    "zoned time": objects(*(time(n, tzinfo=PLUS_TWO) for n in range(4))),
    "tuples": objects((1, 2), (3, 4), (5, 6), (7, 8)),
    "uuid": objects(*(uuid.UUID(int=n) for n in range(4))),
    "complex": np.array([1j, 2, 3, 4]),
    "ragged records": objects({"a": 1}, {"b": 2}, {"c": 3}, {}),
    "sparse": pd.arrays.SparseArray([0, 0, 1, 0]),
}


def categorical(values, *, ordered=False):
    categories = as_index(values).dropna().unique()
    return pd.Categorical.from_codes([1, -1, 0, 1], categories, ordered=ordered)


def as_index(values):
    values = values if isinstance(values, pd.Index) else pd.Series(values)
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False)


def generated_frame(seed):
    """A frame, and whether it has anything that may be refused."""
    random, odd = Random(seed), []

    def values(*kinds):
        if random.random() < 0.03:
            odd.append(random.choice([name for name in ODD if VALUES in kinds or "record" not in name]))
            return ODD[odd[-1]]
        chosen = random.choice(list(random.choice(kinds).items()))
        is_categorical = chosen[0] in KEYS and random.random() < 0.2
        return categorical(chosen[1], ordered=random.random() < 0.5) if is_categorical else chosen[1]

    def axis(names):
        levels = [as_index(values(KEYS)) for _ in range(random.choice([1, 1, 2]))]
        index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
        return index.set_names(random.sample(names, len(levels)))

    frame = pd.DataFrame({name: pd.Series(values(KEYS, KEYS, VALUES)) for name in "abcd"})
    if random.random() < 0.6:
        frame.index = axis([None, None, "id", "a", 7, ("x", 1)])
    if random.random() < 0.4:
        frame.columns = axis([None, None, "year", 0])
        frame = frame.iloc[:, ~frame.columns.duplicated()]
    return frame.iloc[: random.choice([4, 4, 4, 4, 1, 0])], bool(odd)
