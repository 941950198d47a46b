"""Tells where a cursor is in a YAML file, which may be half typed.

The word under the cursor is replaced by a mark, and the text is parsed as far as it will go.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml

_MARK = "__cursor__"
_WORD = re.compile(r"[\w$.@][\w$.@-]*")
_BEFORE_A_KEY = re.compile(r"\s*(- +)*")
_QUOTED_OR_COMMENT = re.compile(r""""[^"]*"|'[^']*'|\s#.*""")
_MOST_REPAIRS = 8
_DEEPEST = 200

Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class YamlCursor:
    steps: Steps
    """The keys and indexes that lead to the value under the cursor or, on a key, to its mapping."""
    is_key: bool
    word: str
    start: int
    """The column at which the word starts."""
    has_colon: bool
    document: Any
    """The whole document as dicts, lists and text. Where the word was, it has "" or lacks the key."""
    value_of_key: Any
    """On a key, what follows it."""
    places: dict[tuple[int, str], tuple[int, int]]
    """The line and column of each value that is text, by the `id` of its mapping and its key."""

    def value_at(self, *steps: str | int) -> Any:
        """None if there is nothing there."""
        value = self.document
        for step in steps:
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and isinstance(step, int) and step < len(value):
                value = value[step]
            else:
                return None
        return value


def yaml_cursor(lines: list[str], number: int, column: int) -> YamlCursor | None:
    """None in a comment, within longer text, or where the file makes no sense."""
    line = lines[number]
    word = next((match for match in _WORD.finditer(line) if match.start() <= column <= match.end()), None)
    start, end = word.span() if word else (column, column)
    before, after = line[:start], line[end:]
    has_colon = after.lstrip("\"' ").startswith(":")
    is_new_key = _BEFORE_A_KEY.fullmatch(before) and not after.strip()
    marked = _closed(f"{before}{_MARK}{':' if is_new_key else ''}{after}", lines[number + 1 :])
    repaired = [*lines[:number], marked, *lines[number + 1 :]]
    for _ in range(_MOST_REPAIRS):
        reader = _Reader()
        faulty = [n for n in reader.read(repaired) if n != number and n < len(repaired) and repaired[n].strip()]
        if not faulty:
            break
        repaired[faulty[0]] = ""
    if reader.steps is None:
        return None
    return YamlCursor(
        reader.steps,
        reader.is_key,
        line[start:end],
        start,
        has_colon,
        reader.document,
        reader.value_of_key,
        reader.places,
    )


def _closed(line: str, following: list[str]) -> str:
    """The line with the quotes and brackets that it leaves open closed, unless later lines close them."""
    bare = _QUOTED_OR_COMMENT.sub("", line)
    if quote := next((quote for quote in "\"'" if f"{quote}{_MARK}" in bare), None):
        line, bare = line.replace(_MARK, _MARK + quote), bare.replace(quote, "")
    closers: list[str] = []
    for character in bare:
        if character in "[{":
            closers.append("]" if character == "[" else "}")
        elif closers and character in "]}":
            closers.pop()
    rest = _QUOTED_OR_COMMENT.sub("", "\n".join(following))
    closed_later = sum(map(rest.count, "]}")) - sum(map(rest.count, "[{"))
    return line + "".join(reversed(closers[max(closed_later, 0) :]))


@dataclass
class _Open:
    """A list or a mapping whose end has not been read yet."""

    value: list[Any] | dict[str, Any]
    steps: Steps
    line: int | None
    """That of its opening bracket, if it has one."""
    key: str | None = None


@dataclass
class _Reader:
    """Builds plain values from the parser's events, and keeps what it has if the parser gives up."""

    steps: Steps | None = None
    is_key: bool = False
    document: Any = None
    value_of_key: Any = None
    places: dict[tuple[int, str], tuple[int, int]] = field(default_factory=dict)
    _open: list[_Open] = field(default_factory=list)

    def read(self, lines: list[str]) -> list[int]:
        """The numbers of the lines that may be at fault, the likeliest first."""
        try:
            for event in yaml.parse("\n".join(lines).encode(errors="replace"), Loader=yaml.CSafeLoader):
                if len(self._open) > _DEEPEST or (isinstance(event, yaml.DocumentEndEvent) and self.steps is not None):
                    break
                self._take(event)
        except yaml.MarkedYAMLError as error:
            # An open bracket or a key without its colon is only noticed on a later line.
            starts_earlier = "flow" in str(error.context) or "scanning" in str(error.context)
            marks = [error.context_mark, error.problem_mark] if starts_earlier else [error.problem_mark]
            brackets = [each.line for each in reversed(self._open) if each.line is not None]
            return [*brackets[:1], *(mark.line for mark in marks if mark), *brackets]
        except yaml.YAMLError:
            pass
        return []

    def _take(self, event: yaml.Event) -> None:
        if isinstance(event, yaml.CollectionStartEvent):
            value: list[Any] | dict[str, Any] = [] if isinstance(event, yaml.SequenceStartEvent) else {}
            line = event.start_mark.line if event.flow_style and event.start_mark else None
            self._open.append(_Open(value, self._add(value), line))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._open.pop()
        elif isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
            text = getattr(event, "value", "")
            parent = self._open[-1] if self._open else None
            if parent and isinstance(parent.value, dict) and parent.key is None:
                parent.key = text
                if text == _MARK:
                    self.steps, self.is_key = parent.steps, True
                return
            steps = self._add("" if text == _MARK else text)
            if text == _MARK:
                self.steps = steps
            if parent and (mark := event.start_mark):
                self.places[id(parent.value), str(steps[-1])] = mark.line, mark.column

    def _add(self, value: Any) -> Steps:
        if not self._open:
            self.document = value
            return ()
        parent = self._open[-1]
        if isinstance(parent.value, list):
            parent.value.append(value)
            return (*parent.steps, len(parent.value) - 1)
        key, parent.key = parent.key or "", None
        if key == _MARK:
            self.value_of_key = value
        else:
            parent.value[key] = value
        return (*parent.steps, key)
