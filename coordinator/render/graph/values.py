"""The arguments and results on a page: masked, laid out, and cut down to what a page can hold."""

import json
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from coordinator.model import payload
from coordinator.model.masking import Masker
from coordinator.model.payload import FileReference
from coordinator.model.schema import TABLE
from coordinator.model.table_preview import TablePreview, replace_records
from coordinator.render.graph.history import History

_LARGEST_READ = 4 << 20
_LONGEST_SHOWN = 32_000
_SHORTEST_SHOWN = 300
_ALL_VALUES = 4 << 20
_LONGEST_LINE = 72
_MOST_FILES = 20
_LARGEST_COMPARED = 1 << 16
_FILE_KINDS = {TABLE: "table"}


class ValueTable:
    """Holds each value once, however many instances were given it.

    The values share one allowance, so add first those that matter most. Files and tables come from `history`.
    """

    def __init__(self, masker: Masker, history: History | None = None) -> None:
        self.entries: list[dict[str, Any]] = []
        self._masker = masker
        self._history = history
        self._parsed: dict[int, Any] = {}
        self._places: dict[tuple[str, bytes, bool], int] = {}
        self._left = _ALL_VALUES

    def add(self, name: str, stored: bytes, *, as_text: bool = False) -> int:
        """Gives the value's place in `entries`. With `as_text`, a string is shown without its quotes."""
        if len(stored) > _LARGEST_READ:
            return self.add_size(len(stored))
        key = (name, stored, as_text)
        if key not in self._places:
            self._places[key] = len(self.entries)
            self.entries.append(self._entry(name, stored, as_text))
        return self._places[key]

    def add_size(self, size: int) -> int:
        """For a value of which only the size can be shown."""
        self.entries.append({"text": "", "files": [], "size": size, "isCut": True})
        return len(self.entries) - 1

    def is_cut(self, place: int) -> bool:
        return bool(self.entries[place]["isCut"])

    def comparable(self, places: Mapping[str, int]) -> dict[str, Any]:
        """The masked JSON values at these places, with each file as its name. Large ones are left out."""
        return {name: self._parsed[place] for name, place in places.items() if place in self._parsed}

    def _entry(self, name: str, stored: bytes, as_text: bool) -> dict[str, Any]:
        files: list[dict[str, Any]] = []

        def take_file(record: dict[str, Any], place: str) -> Any:
            file, preview = FileReference.read(record), TablePreview.read(record)
            if not file and not preview:
                return record
            if len(files) < _MOST_FILES:
                files.append(self._file(file, preview, place))
            return f"<{preview.title}>" if preview else file and f"<file {_name_of(file)}>"

        try:
            value = json.loads(self._masker.mask_json(name, payload.untag(stored)))
            rest, file = replace_records(value, take_file), FileReference.read(value)
            text = "" if file or TablePreview.read(value) else _laid_out(rest, as_text)
            if len(stored) <= _LARGEST_COMPARED:
                self._parsed[len(self.entries)] = _name_of(file) if file else rest
        except (ValueError, RecursionError):
            # The outline cuts a long literal short, which leaves it no longer JSON.
            text = self._masker.mask(stored.decode(errors="replace"))
        shown = text[: min(max(self._left, _SHORTEST_SHOWN), _LONGEST_SHOWN)]
        self._left -= len(shown)
        return {
            "text": shown,
            "files": files,
            "size": len(stored),
            "isCut": shown != text,
        }

    def _file(self, file: FileReference | None, preview: TablePreview | None, place: str) -> dict[str, Any]:
        """A frame between plain tasks has a preview and no file."""
        if file and self._history and file.media_type == TABLE:
            preview = preview or self._history.preview_of(file)
        return {
            "name": place if preview else file and _name_of(file),
            "kind": preview.title if preview else file and _FILE_KINDS.get(file.media_type, file.media_type),
            "size": file and file.size,
            "path": file and self._history and self._history.locate(file.location),
            "table": preview and self._table(preview),
        }

    def _table(self, preview: TablePreview) -> dict[str, Any]:
        if self._left <= 0:
            return {"columns": [], "rows": [], "note": "The page has no room left for what it holds."}
        self._left -= len(payload.dump([preview.columns, preview.rows]))
        counts = {"rowCount": preview.row_count, "columnCount": preview.column_count}
        return counts | {"columns": preview.columns, "rows": preview.rows, "note": preview.note}


def _name_of(file: FileReference) -> str:
    return PurePosixPath(file.location).name


def _laid_out(value: Any, as_text: bool) -> str:
    """A query or a script keeps its line breaks."""
    if isinstance(value, str) and value and (as_text or "\n" in value.strip()):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_LINE else json.dumps(value, ensure_ascii=False, indent=2)
