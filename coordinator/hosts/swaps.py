"""Changes to the whole process that hold within a block, and that can all be set aside for a while."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")
_ABSENT = object()
_in_force: list["Swap[Any]"] = []


class Swap(Generic[_T]):
    """Within its block, something that `get` reads and `put` writes has `value`.

    It keeps what the block leaves there, so it can be entered again to go on from that.
    """

    def __init__(self, get: Callable[[], _T], put: Callable[[_T], object], value: _T) -> None:
        self._get = get
        self._put = put
        self.value = value
        """The one that is not in force."""

    def __enter__(self) -> None:
        self.exchange()
        _in_force.append(self)

    def __exit__(self, *exception: object) -> None:
        _in_force.remove(self)
        self.exchange()

    def exchange(self) -> None:
        present = self._get()
        self._put(self.value)
        self.value = present


def replacing(owner: Any, name: str, value: Any) -> Swap[Any]:
    """Within this block, a class, a module or an object has another attribute."""

    def put(new: Any) -> None:
        if new is not _ABSENT:
            setattr(owner, name, new)
        elif name in vars(owner):
            delattr(owner, name)

    return Swap(lambda: vars(owner).get(name, _ABSENT), put, value)


def refilling(items: list[_T], value: list[_T]) -> Swap[list[_T]]:
    """Within this block, a list that others hold has other items."""
    return Swap(items.copy, lambda new: items.__setitem__(slice(None), new), value)


@contextlib.contextmanager
def set_aside() -> Iterator[None]:
    """Within this block no swap is in force, and others may be made."""
    swaps = _in_force.copy()
    _in_force.clear()
    for swap in reversed(swaps):
        swap.exchange()
    try:
        yield
    finally:
        for swap in swaps:
            swap.exchange()
        _in_force[:] = swaps
