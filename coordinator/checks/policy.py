"""Applies a project's own view of warnings: the codes that it ignores or raises, and the lines that it excuses."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from coordinator.model.codes import Code, CodePolicy
from coordinator.model.diagnostics import Diagnostic, Location

_EXCUSE = re.compile(r"(?:#|--|//|/\*)[-\s]*coordinator:\s*ignore\b(?:\s*\[(?P<codes>[^]]*)\]?)?")
"""In a comment of Python, YAML, Jinja, SQL or a language like C."""


def apply_policy(
    diagnostics: Iterable[Diagnostic], policy: CodePolicy, read_lines: Callable[[str], Sequence[str]]
) -> list[Diagnostic]:
    """`read_lines` gives the lines of a file, or none if it cannot be read. An error is never dropped."""
    lines_of = functools.cache(read_lines)
    kept = []
    for diagnostic in diagnostics:
        code = diagnostic.code
        if code.severity == "warning":
            places = [diagnostic.location, *(other.location for other in diagnostic.related if other.role == "task")]
            if code in policy.ignored or any(_is_excused(code, at, lines_of(at.file)) for at in places if at):
                continue
        kept.append(replace(diagnostic, is_raised=True) if code in policy.raised else diagnostic)
    return kept


def _is_excused(code: Code, place: Location, lines: Sequence[str]) -> bool:
    """By a comment on its line, or by one that has the line above to itself."""
    if not place.line or place.line > len(lines):
        return False
    above = lines[place.line - 2].lstrip().removeprefix("{") if place.line > 1 else ""
    for excuse in filter(None, (_EXCUSE.search(lines[place.line - 1]), _EXCUSE.match(above))):
        if excuse["codes"] is None or code.slug in re.split(r"[\s,]+", excuse["codes"]):
            return True
    return False
