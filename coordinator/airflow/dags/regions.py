"""Finds where a value was written. Airflow keeps only the value, so its text is looked for in the file."""

import functools
import re
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from coordinator.model.diagnostics import Location
from coordinator.model.facts import Mention


@dataclass(frozen=True)
class Region:
    """The part of a file that declares something: a call in Python, or a key with its value in YAML."""

    location: Location
    last_line: int
    start: Location | None = None
    """Where to look from, if that is not `location`."""
    elsewhere: tuple[Location, ...] = ()
    """Where else its text may be written, from each place on: in data files, or in the file that calls a helper."""

    @classmethod
    def of_yaml(cls, key: Location) -> "Region":
        """A key, and the lines that are indented beneath it."""
        last_line = key.line or 1
        for line in _lines(key.file)[last_line:]:
            if line.strip() and len(line) - len(line.lstrip()) < (key.column or 1):
                break
            last_line += 1
        return cls(key, last_line)

    @classmethod
    def of_decorators(cls, file: str, first_line: int) -> "Region":
        """The lines above a `def`."""
        below = enumerate(_lines(file)[first_line:], first_line)
        last_line = next((number for number, line in below if line.lstrip().startswith("def ")), first_line)
        return cls(Location(file, first_line), last_line)

    @property
    def text(self) -> str:
        start = self.start or self.location
        lines = _lines(start.file)[(start.line or 1) - 1 : self.last_line]
        return "\n".join(lines)[(start.column or 1) - 1 :]

    def quoted(self, name: str) -> Mention:
        """Text that is a whole literal, or the name of a keyword argument or a YAML key."""
        word = re.escape(name)
        literal = rf"""(?<=["'])(?<!\btask_id=.){word}(?=["'])"""
        bare = rf"(?<![\w./-]){word}(?![\w./-])" if self._is_yaml else rf"(?<![\w.]){word}(?=\s*=[^=])"
        found = self.inside(literal, len(name)) or self.inside(bare, len(name)) or self.anywhere(literal, len(name))
        return Mention(name, found or self._unquoted_in_data(name) or self.location)

    def from_keyword(self, name: str) -> "Region":
        """The rest of a call from one of its keyword arguments, or all of it if that is not written there."""
        start = self.inside(rf"(?<![\w.]){re.escape(name)}\s*=(?!=)", len(name))
        return replace(self, start=start) if start else self

    def inside(self, pattern: str, width: int, skip: int = 0, index: int = 0) -> Location | None:
        """A match within the region, by default the first. `skip` and `width` pick a part of it."""
        text = self.text
        match = next(islice(re.finditer(pattern, text), index, None), None)
        return place_in(text, match.start() + skip, width, self.start or self.location) if match else None

    def anywhere(self, pattern: str, width: int, skip: int = 0) -> Location | None:
        """The only match in the region's file, as for a constant's value. With none, the first `elsewhere`."""
        text = file_text(self.location.file)
        starts = _starts(self.location.file, pattern)
        if len(starts) == 1:
            return place_in(text, starts[0] + skip, width, Location(self.location.file))
        return None if starts else _first_after(self.elsewhere, pattern, width, skip)

    def _unquoted_in_data(self, name: str) -> Location | None:
        """Only a word that the region's own file does not have."""
        pattern = rf"(?<![\w./-]){re.escape(name)}(?![\w./-])"
        data = tuple(place for place in self.elsewhere if not place.file.endswith(".py"))
        return _first_after(data, pattern, len(name), 0) if data and not _starts(self.location.file, pattern) else None

    @property
    def _is_yaml(self) -> bool:
        return not self.location.file.endswith(".py")


@functools.lru_cache(maxsize=1024)
def _first_after(places: tuple[Location, ...], pattern: str, width: int, skip: int) -> Location | None:
    for place in places:
        offset = _line_starts(place.file)[(place.line or 1) - 1]
        if match := re.compile(pattern).search(text := file_text(place.file), offset):
            start = Location(place.file, place.line)
            return place_in(text[offset : match.end()], match.start() - offset + skip, width, start)
    return None


def place_in(text: str, offset: int, width: int, start: Location) -> Location:
    """The place of an offset in `text`, which begins at `start`."""
    line_start = text.rfind("\n", 0, offset) + 1
    first_column = 1 if line_start else start.column or 1
    line = (start.line or 1) + text.count("\n", 0, offset)
    return Location(start.file, line, first_column + offset - line_start, width)


@functools.lru_cache(maxsize=32)
def file_text(file: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


@functools.lru_cache(maxsize=16)
def _lines(file: str) -> list[str]:
    return file_text(file).split("\n")


@functools.lru_cache(maxsize=32)
def _line_starts(file: str) -> list[int]:
    return [0, *(match.end() for match in re.finditer("\n", file_text(file)))]


@functools.lru_cache(maxsize=1024)
def _starts(file: str, pattern: str) -> list[int]:
    return [match.start() for match in re.finditer(pattern, file_text(file))]
