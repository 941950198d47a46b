"""The arguments and results on a page: masked, laid out, and cut down to what a page can hold."""

import json
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from coordinator.model import payload
from coordinator.model.masking import Masker
from coordinator.model.payload import FileReference

_LARGEST_READ = 4 << 20
_LONGEST_SHOWN = 32_000
_SHORTEST_SHOWN = 300
_ALL_VALUES = 4 << 20
_LONGEST_LINE = 72
_MOST_FILES = 20
_FILE_KINDS = {"application/vnd.apache.arrow.file": "table"}


class ValueTable:
    """Holds each value once, however many instances were given it.

    The values share one allowance, so add first those that matter most. `locate` says where a stored file is.
    """

    def __init__(self, masker: Masker, locate: Callable[[str], str | None] = lambda _: None) -> None:
        self.entries: list[dict[str, Any]] = []
        self._masker = masker
        self._locate = locate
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

    def summary(self, place: int) -> str:
        """The start of a value on one line, or the name of a file."""
        entry = self.entries[place]
        words = entry["text"][:_SHORTEST_SHOWN].split() or [file["name"] for file in entry["files"]]
        return " ".join(words).strip('"')

    def _entry(self, name: str, stored: bytes, as_text: bool) -> dict[str, Any]:
        files: list[FileReference] = []
        try:
            value = json.loads(self._masker.mask_json(name, payload.untag(stored)))
            rest = _without_files(value, files)
            text = "" if FileReference.read(value) else _laid_out(rest, as_text)
        except (ValueError, RecursionError):
            # The outline cuts a long literal short, which leaves it no longer JSON.
            text = self._masker.mask(stored.decode(errors="replace"))
        shown = text[: min(max(self._left, _SHORTEST_SHOWN), _LONGEST_SHOWN)]
        self._left -= len(shown)
        return {
            "text": shown,
            "files": [self._file(file) for file in files[:_MOST_FILES]],
            "size": len(stored),
            "isCut": shown != text,
        }

    def _file(self, file: FileReference) -> dict[str, Any]:
        return {
            "name": _name_of(file),
            "kind": _FILE_KINDS.get(file.media_type, file.media_type),
            "size": file.size,
            "path": self._locate(file.location),
        }


def _without_files(value: Any, found: list[FileReference]) -> Any:
    """The value with each file's name in its place. The files are added to `found`."""
    if file := FileReference.read(value):
        found.append(file)
        return f"<file {_name_of(file)}>"
    if isinstance(value, dict):
        return {key: _without_files(item, found) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_files(item, found) for item in value]
    return value


def _name_of(file: FileReference) -> str:
    return PurePosixPath(file.location).name


def _laid_out(value: Any, as_text: bool) -> str:
    """A query or a script keeps its line breaks."""
    if isinstance(value, str) and value and (as_text or "\n" in value.strip()):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_LINE else json.dumps(value, ensure_ascii=False, indent=2)
