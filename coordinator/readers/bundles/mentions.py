"""Tells from a file's text, without running it, whether it may concern a Dag or a handler."""

import re
from collections.abc import Iterable
from pathlib import Path

from coordinator.readers.bundles.snapshot import walk
from coordinator.readers.files import DISK, Files

_LARGEST_SOURCE = 1 << 20
"""A larger file in a host's folder is taken to be the output of its build."""
_LITERAL_ARGUMENTS = rb"""\s*(?:(?:\w+\s*=\s*)?(?:"[^"]*"|'[^']*')\s*,?\s*)*\)"""
COMPUTED_HANDLER_IDS = re.compile(rb"task_handler\((?!%s)" % _LITERAL_ARGUMENTS)
"""Matches a registration whose ids are not all written in it."""
UNSEEN_REGISTRATIONS = re.compile(rb"\A(?!.*(?:@[\w.]*task_handler|task_handler\())(?=.*\btask_handler\b)", re.DOTALL)
"""Matches a file that has the decorator but does not use it by that name, so that it may serve any Dag."""


def any_word(words: Iterable[str]) -> re.Pattern[bytes]:
    choices = b"|".join(re.escape(word.encode(errors="replace")) for word in words)
    # A pattern that starts with a look-behind is many times slower to search for.
    return re.compile(rb"(?:%s)(?!\w)" % choices)


def file_mentions(path: Path, pattern: re.Pattern[bytes], most: int, files: Files = DISK) -> bool:
    """Whether its name or its first `most` bytes have a match that starts a word. An unreadable file may."""
    try:
        text = b"%s %s" % (path.stem.encode(errors="replace"), files.read(path, most))
    except OSError:
        return True
    return any(not _is_in_word(text, match.start()) for match in pattern.finditer(text))


def folder_mentions(folder: Path, pattern: re.Pattern[bytes]) -> bool:
    """Whether one of its sources does. Hidden files, such as a copy of an SDK, do not count."""
    for parent, names in walk([folder]):
        for path in (Path(parent, name) for name in names):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            is_source = not is_hidden and path.is_file() and path.stat().st_size <= _LARGEST_SOURCE
            if is_source and file_mentions(path, pattern, _LARGEST_SOURCE):
                return True
    return False


def _is_in_word(text: bytes, offset: int) -> bool:
    before = text[max(offset - 1, 0) : offset]
    return before.isalnum() or before == b"_"
