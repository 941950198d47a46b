"""Replaces functions of the standard library for a while, in order to see who calls them."""

import functools
from collections.abc import Callable
from typing import Any

_ABSENT = object()


class Patches:
    """A set of replacements, which `undo` takes back."""

    def __init__(self) -> None:
        self._undoings: list[Callable[[], object]] = []

    def replace(self, owner: object, name: str, value: object) -> None:
        original = vars(owner).get(name, _ABSENT)

        def undo() -> None:
            # If the user's code has replaced it in turn, theirs must stay.
            if vars(owner).get(name) is value:
                delattr(owner, name) if original is _ABSENT else setattr(owner, name, original)

        self._undoings.append(undo)
        setattr(owner, name, value)

    def watch(self, owner: object, name: str, note: Callable[..., None]) -> None:
        """Have `note` called, with the same arguments, before each call of a module's function."""
        self.replace(owner, name, Watched(getattr(owner, name), note))

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undoings.append(action)

    def undo(self) -> None:
        while self._undoings:
            self._undoings.pop()()


class Watched:
    """A function that tells of its calls. Like a built-in one, it does not become a method when a class holds it."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], note: Callable[..., None]) -> None:
        functools.update_wrapper(self, function)
        self._note = note

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._note(*args, **kwargs)
        return self.__wrapped__(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == getattr(other, "__wrapped__", other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> Any:
        return self.__wrapped__.__reduce__() if isinstance(self.__wrapped__.__reduce__(), tuple) else self._by_name()

    def _by_name(self) -> Any:
        import pkgutil

        return pkgutil.resolve_name, (f"{self.__wrapped__.__module__}:{self.__wrapped__.__name__}",)
