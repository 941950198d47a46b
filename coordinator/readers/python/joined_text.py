"""Finds the items of lists that are written as two pieces of text with no comma between them."""

import ast
import re
from collections.abc import Iterator
from itertools import pairwise

from coordinator.model.diagnostics import Location

MAY_HAVE_ANY = re.compile(r"""[^\s"']["']\s++(?:#.*+\s++)*+[fr]?["'][\w-]""")
"""Most files fail this, and need not be parsed."""
_PIECE = re.compile(r"""#.*|[a-zA-Z]{0,2}(["'])((?:\\.|(?!\1)[^\\\n])*)\1""")
_OPTION = re.compile(r"--[a-z]")
_OPEN_END = re.compile(r"(?:[\s=,;:|&(/_-]|\\[nt])$")
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_WORD = re.compile(r"[A-Za-z0-9](?:[\w-]{0,28}[A-Za-z0-9])?")


def read_joined_text(tree: ast.Module, file: str, lines: list[str]) -> Iterator[Location]:
    """Long text is split on purpose, so both pieces must look whole, and have no brackets of their own."""
    for holder in (node for node in ast.walk(tree) if isinstance(node, ast.List | ast.Set)):
        for item in (item for item in holder.elts if isinstance(item, ast.Constant | ast.JoinedStr)):
            own = "\n".join(lines[item.lineno - 1 : item.end_lineno]).encode()
            beyond = len(lines[(item.end_lineno or 0) - 1].encode()) - (item.end_col_offset or 0)
            start, text = len(own[: item.col_offset].decode()), own[: len(own) - beyond].decode()
            pieces = [piece for piece in _PIECE.finditer(text, start) if piece[1]]
            if len(pieces) < 2 or '"""' in text or "'''" in text or _is_in_brackets(item, text[:start], lines):
                continue
            for left in (left for left, right in pairwise(pieces) if _look_whole(left[2], right[2])):
                line, column = text.count("\n", 0, left.start()), left.start() - text.rfind("\n", 0, left.start())
                yield Location(file, item.lineno + line, column, len(left[0]))


def _look_whole(left: str, right: str) -> bool:
    if _OPTION.match(right):
        return bool(left) and not _OPEN_END.search(left)
    return any(kind.fullmatch(left) and kind.fullmatch(right) for kind in (_ADDRESS, _WORD))


def _is_in_brackets(item: ast.expr, before: str, lines: list[str]) -> bool:
    above = (lines[number].partition(" #")[0].strip() for number in range(item.lineno - 2, -1, -1))
    return (before.strip() or next((line for line in above if line and line[0] != "#"), "")).endswith("(")
