"""Finds a handler, and its parameters, in its own source.

A host reports only a handler's line, so the rest is found in the text. Where that fails, the line will do.
"""

import re
from collections.abc import Iterable

from coordinator.cli.lsp.documents import Document, Documents
from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Location

_LONGEST_SIGNATURE = 60
"""In lines."""
_LINES_OF_A_HEADING = 4
"""A handler's line may be that of a decorator, an annotation or a registration, a little before its name."""


def locate_parameter(handler: Handler, name: str, documents: Documents) -> Location:
    document, first = documents.at(handler.location.file), (handler.location.line or 1) - 1
    following = range(first, min(first + _LONGEST_SIGNATURE, len(document.lines)))
    word = rf"(?<![\w$.])({re.escape(name)})"
    if handler.language == "go":
        found = _go_field(document, first, name, documents)
    elif handler.language == "typescript":
        # The schema of its arguments is in the registration, or in a constant above it.
        key = word + r"""["']?\s*:"""
        is_inline = _search(document, following[: _LINES_OF_A_HEADING + 2], r"(args)\s*:\s*\{")
        found = _search(document, following if is_inline else reversed(range(first)), key)
    else:
        found = _search(document, following, rf"""^(?!\s*@\w+\(.*\)$).*?{word}(?=\s*[:=,)"]|\s*$)""")
    return found or handler.location


def handlers_at(handlers: Iterable[Handler], document: Document, number: int, column: int) -> list[Handler]:
    """Those whose name is under the cursor, or else whose heading it is in."""
    in_file = [handler for handler in handlers if handler.location.file == str(document.path)]
    words = (match for match in re.finditer(r"\w+", document.lines[number]) if match.start() <= column <= match.end())
    word = next((match[0] for match in words), None)
    if named := [handler for handler in in_file if word in (handler.signature.name, handler.id.name)]:
        return named
    lines = (handler.location.line or 1 for handler in in_file)
    nearest = max((line for line in lines if 0 <= number + 1 - line < _LINES_OF_A_HEADING), default=None)
    return [handler for handler in in_file if handler.location.line == nearest]


def _go_field(document: Document, first: int, name: str, documents: Documents) -> Location | None:
    """Arguments are the fields of a struct, which may be in any file of the package."""
    heading = " ".join(document.lines[first : first + _LINES_OF_A_HEADING])
    field = rf'(?:json:"(?={re.escape(name)}[,"])|^\s*(?={re.escape(name)}\s))({re.escape(name)})'
    named = re.search(r"context\.Context,\s*\w+\s+\*?(\w+)", heading)
    if not named or named[1] == "struct":
        return _search(document, range(first, min(first + _LONGEST_SIGNATURE, len(document.lines))), field)
    for other in (document, *map(documents.at, sorted(document.path.parent.glob("*.go")))):
        struct = _search(other, range(len(other.lines)), rf"\b({named[1]})\s+struct\b")
        if struct and struct.line:
            return _search(other, range(struct.line - 1, len(other.lines)), field)
    return None


def _search(document: Document, numbers: Iterable[int], pattern: str) -> Location | None:
    """The place of the pattern's group on the first of these lines that has it."""
    for number in numbers:
        if match := re.search(pattern, document.lines[number]):
            return Location(str(document.path), number + 1, match.start(1) + 1, len(match[1]))
    return None
