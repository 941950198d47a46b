"""What people are shown of a table: its columns, its size and its first rows."""

from collections.abc import Callable
from typing import Any

import msgspec

from coordinator.model.wording import counted

PREVIEW_KEY = "$table"
"""In a value that is to be shown, a file's reference has its preview under this key. A frame that Airflow wrote into
the value itself gives way to an object with this key alone."""


class TablePreview(msgspec.Struct, frozen=True):
    """It is masked, and of a size that the table's does not change."""

    row_count: int | None = None
    """None if the table could not be read."""
    column_count: int = 0
    columns: list[tuple[str, str]] = []
    """The name and the type of each of the first columns."""
    rows: list[list[str | None]] = []
    note: str | None = None
    """Why there are no rows to show."""

    @classmethod
    def read(cls, value: Any) -> "TablePreview | None":
        """The preview that a parsed JSON value holds, if it stands for a table."""
        try:
            return msgspec.convert(value[PREVIEW_KEY], cls) if isinstance(value, dict) else None
        except (KeyError, msgspec.ValidationError):
            return None

    @property
    def title(self) -> str:
        if self.row_count is None:
            return "table"
        return f"table of {counted(self.row_count, 'row')} and {counted(self.column_count, 'column')}"


def take_previews(value: Any) -> tuple[Any, dict[str, TablePreview]]:
    """The value without its previews, and those by their places in it, such as `shops[0]`.

    A file keeps its reference, and a frame that has none becomes a text that says what stood there.
    """
    found: dict[str, TablePreview] = {}

    def take(part: Any, place: str) -> Any:
        if not (preview := TablePreview.read(part)):
            return part
        found[place] = preview
        return {key: item for key, item in part.items() if key != PREVIEW_KEY} or f"<{preview.title}>"

    return replace_records(value, take), found


def replace_records(value: Any, change: Callable[[dict[str, Any], str], Any], place: str = "") -> Any:
    """Has `change` look at each object in a JSON value, and its place, but not inside one that it changes."""
    if isinstance(value, list):
        return [replace_records(item, change, f"{place}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if (changed := change(value, place.removeprefix("."))) is not value:
        return changed
    return {key: replace_records(item, change, f"{place}.{key}") for key, item in value.items()}
