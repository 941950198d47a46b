"""Names the instances of a mapped task by what sets each apart from the others."""

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from coordinator.model.wording import clipped

LONGEST_NAME = 80
_LONGEST_PART = 48
_KEPT_AROUND = 16
_MOST_PARTS = 200
_DEEPEST = 8
_ABSENT = object()


def names_of(given: Sequence[dict[str, Any]]) -> list[str | None]:
    """A name for each instance, from the JSON values that it was given, by their names."""
    parts = list(itertools.islice(_differences(list(given), None, 0), _MOST_PARTS))
    if any(len(_joined(texts)) > LONGEST_NAME for texts in zip(*parts, strict=True)):
        parts = _telling(parts)
    return [clipped(_joined([part[index] for part in parts]), LONGEST_NAME) or None for index in range(len(given))]


def _differences(values: list[Any], key: str | None, depth: int) -> Iterator[list[str]]:
    """For each place at which the values differ, a text for each. A field of a record is shown with its `key`."""
    present = [value for value in values if value is not _ABSENT]
    if len(present) < 2 or all(value is present[0] or value == present[0] for value in present):
        if len(present) == len(values) or depth == 1:
            # An argument that only some have recorded does not set those apart.
            return
    elif depth < _DEEPEST and all(isinstance(value, dict) for value in present):
        for name in dict.fromkeys(name for value in present for name in value):
            fields = [_ABSENT if value is _ABSENT else value.get(name, _ABSENT) for value in values]
            yield from _differences(fields, name if depth else None, depth + 1)
        return
    texts = _shortened([_text(value) for value in values])
    yield [f"{key}: {text}" if key and text else text for text in texts]


def _text(value: Any) -> str:
    if value is _ABSENT:
        return ""
    return " ".join((value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)).split())


def _shortened(texts: list[str]) -> list[str]:
    """Long ones, such as commands, lose most of the start that they share, and then their ends."""
    if max(map(len, texts)) <= _LONGEST_PART:
        return texts
    shared = len(os.path.commonprefix([text for text in texts if text]))  # noqa: RUF071
    start = max(shared - _KEPT_AROUND, 0)
    return [text and clipped("..." * bool(start) + text[start:], _LONGEST_PART) for text in texts]


def _telling(parts: list[list[str]]) -> list[list[str]]:
    """The fewest that tell the instances apart as well as all do, near enough: those with the most values go first."""
    kept: list[list[str]] = []
    distinct = 1
    for part in sorted(parts, key=lambda texts: -len(set(texts))):
        if (more := len(set(zip(*kept, part, strict=True)))) > distinct:
            kept, distinct = [*kept, part], more
    return kept


def _joined(texts: Sequence[str]) -> str:
    return ", ".join(filter(None, texts))
