"""Opens the pandas frames that release 0.1 stored, whose metadata goes by the position of rows and columns.

Those positions hold only in the file that was written for the frame, and not in what was later made of it.
"""

import json
from typing import Any

import pyarrow as pa

_OBJECT_COLUMNS = b"python_object_columns"


def is_one(file_name: str, table: Any) -> bool:
    return file_name == "pandas.DataFrame.arrow" and _OBJECT_COLUMNS in (table.schema.metadata or {})


def as_frame(table: Any) -> Any:
    import pandas as pd

    frame = table.to_pandas(integer_object_nulls=True)
    for position in json.loads(table.schema.metadata[_OBJECT_COLUMNS]):
        frame.isetitem(position, pd.Series(table.column(position).to_pylist(), index=frame.index, dtype=object))
    return frame


def with_index_column(table: Any) -> Any:
    """An index of consecutive ids was only in the metadata. As a column, it stays with its rows."""
    described = table.schema.pandas_metadata
    match described["index_columns"]:
        case [{"name": name, "start": start, "stop": stop, "step": step}] if (name, start, step) != (None, 0, 1):
            field = name if isinstance(name, str) and name not in table.column_names else "__index_level_0__"
            described["index_columns"] = [field]
            types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
            described["columns"].append({"name": name, "field_name": field, **types})
            table = table.append_column(field, pa.array(range(start, stop, step), pa.int64()))
    return table.replace_schema_metadata({"pandas": json.dumps(described)})
