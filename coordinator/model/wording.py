"""Phrases that messages share."""

import difflib
from collections.abc import Iterable


class Suggestion(str):
    """A hint that also says which word to write in place of which."""

    old: str
    new: str

    @classmethod
    def of(cls, text: str, old: str, new: str) -> "Suggestion":
        suggestion = cls(text)
        suggestion.old, suggestion.new = old, new
        return suggestion


def near_miss(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    """A `Suggestion`, if `word` nearly matches a candidate."""
    match = near_miss(word, candidates)
    return Suggestion.of(f"did you mean `{match}`?", word, match) if match else None


def listed(names: Iterable[str]) -> str:
    """Names for a message, cut short if there are many."""
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:12]) + (f" and {len(quoted) - 12} more" if len(quoted) > 12 else "")


def clipped(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
