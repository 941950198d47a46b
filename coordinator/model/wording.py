"""Phrases that messages share."""

import difflib
import re
from collections.abc import Iterable

_PARTS = re.compile(r"\d+|[^\W\d_]+")
_SHORTEST_WITH_A_SLIP = 4
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso|teamcity)?\[)", re.MULTILINE)


class Suggestion(str):
    """A hint that also says which word to write in place of which."""

    old: str
    new: str
    is_certain: bool
    """True if nothing else can have been meant."""

    @classmethod
    def of(cls, text: str, old: str, new: str, *, is_certain: bool = False) -> "Suggestion":
        suggestion = cls(text)
        suggestion.old, suggestion.new, suggestion.is_certain = old, new, is_certain
        return suggestion


def near_miss(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[matches[0]] if matches else None


def is_typo(word: str, meant: str) -> bool:
    """Stricter than a near miss: the two differ only in case and separators, or by one slip within a word.

    People tell things apart on purpose by a number or a short word, as in `load_1` or `sales_uk`, so those are no slip.
    """
    if word == meant:
        return False
    ours, theirs = _PARTS.findall(word.casefold()), _PARTS.findall(meant.casefold())
    if [*filter(str.isdigit, ours)] == [*filter(str.isdigit, theirs)] and "".join(ours) == "".join(theirs):
        return bool(ours)
    if len(ours) != len(theirs):
        return False
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    return len(pairs) == 1 and _is_one_slip(*pairs[0])


def _is_one_slip(a: str, b: str) -> bool:
    """A letter is missing, added or wrong, or two have changed places."""
    if not (a + b).isalpha() or max(len(a), len(b)) < _SHORTEST_WITH_A_SLIP:
        return False
    same = next((index for index, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[same:], b[same:]
    return a[1:] == b or a == b[1:] or a[1:] == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    """A `Suggestion`, if `word` nearly matches a candidate. It is certain if `word` is a typo of that one alone."""
    candidates = list(candidates)
    typos = {candidate for candidate in candidates if abs(len(candidate) - len(word)) < 4 and is_typo(word, candidate)}
    match = min(typos) if typos else near_miss(word, candidates)
    return Suggestion.of(f"did you mean `{match}`?", word, match, is_certain=len(typos) == 1) if match else None


def listed(names: Iterable[str]) -> str:
    """Names for a message, cut short if there are many."""
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:12]) + (f" and {len(quoted) - 12} more" if len(quoted) > 12 else "")


def clipped(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def inert(text: str) -> str:
    """A task's text, with nothing in it that a terminal or a CI runner would obey, such as `::error::`."""
    return _CI_COMMAND.sub(r"\1\2 ", _CONTROL.sub("", re.sub(r"\r\n?", "\n", text)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
