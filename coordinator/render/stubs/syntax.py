"""Writes names and values as Python source, so that whatever they hold stays a name or a value."""

import keyword
import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain, count
from typing import Any


class Namespace:
    """Hands out each name of a module once."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)

    def claim(self, *choices: str) -> str:
        """The first choice that is free, or else the first with a number."""
        candidates = chain(choices, (f"{choices[0]}{number}" for number in count(2)))
        name = next(name for name in candidates if is_plain_name(name) and name not in self._taken)
        self._taken.add(name)
        return name


def is_plain_name(text: str) -> bool:
    """Python normalises an identifier, and gives one that starts with two underscores a meaning of its own."""
    is_normal = unicodedata.normalize("NFKC", text) == text
    return text.isidentifier() and is_normal and not keyword.iskeyword(text) and not text.startswith("__")


def function_name(text: str) -> str:
    name = "_".join(_words(text))
    return text if is_plain_name(text) else name if name.isidentifier() else f"task_{name}"


def class_name(text: str) -> str:
    name = "".join(word[0].upper() + word[1:] for word in _words(text))
    return name if is_plain_name(name) else "Record" + re.sub("[^A-Za-z0-9]", "", name)


def quoted(text: str) -> str:
    return '"' + "".join('\\"' if character == '"' else repr(character)[1:-1] for character in text) + '"'


def docstring(text: str) -> str:
    """Indented for the body of a class or a function. Python refuses a lone surrogate in one, even escaped."""
    text = text.encode(errors="replace").decode()
    lines = [f"    {quoted(line)[1:-1]}".rstrip() for line in text.strip().split("\n")]
    return '    """' + "\n".join(lines).lstrip() + ("\n    " if len(lines) > 1 else "") + '"""'


def literal(value: Any) -> str:
    """Of a JSON value."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    return quoted(value) if isinstance(value, str) else repr(value)


def _words(text: str) -> list[str]:
    normal = unicodedata.normalize("NFKC", text)
    return "".join(c if c != "_" and f"a{c}".isidentifier() else " " for c in normal).split()
