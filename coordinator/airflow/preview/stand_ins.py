"""Values that only a run can know. Each accepts any use, and shows its own name."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, NoReturn

import jinja2

from coordinator.model.preview import OPENING, digest_of, stand_in

_LONGEST_NAME = 300
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


class NeedsRun(BaseException):
    """Code wants what only a run has. Its argument says what. No `except Exception` of the user's may swallow it."""


class StandIn(str):
    """It is text, so that it can be joined and quoted. Whatever else is done to it gives another stand-in."""

    __slots__ = ()
    guess: ClassVar[bool] = True
    """What each one counts as in a condition."""

    def __new__(cls, name: str) -> "StandIn":
        if len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}... {digest_of(name)}"
        return super().__new__(cls, stand_in(name))

    def __getattribute__(self, attribute: str) -> Any:
        if attribute.startswith("__"):
            return super().__getattribute__(attribute)
        return StandIn(f"{written(self)}.{attribute}")

    def __getitem__(self, key: Any) -> "StandIn":
        if isinstance(key, slice):
            bounds = (key.start, key.stop) if key.step is None else (key.start, key.stop, key.step)
            return StandIn(f"{written(self)}[{':'.join('' if b is None else written(b) for b in bounds)}]")
        return StandIn(f"{written(self)}[{written(key)}]")

    def __call__(self, /, *args: Any, **kwargs: Any) -> "StandIn":
        return called(written(self), args, kwargs)

    def __iter__(self) -> Iterator["StandIn"]:
        yield StandIn(f"{written(self)}[i]")

    def __bool__(self) -> bool:
        return StandIn.guess

    def __contains__(self, item: object) -> bool:
        return StandIn.guess

    def __neg__(self) -> "StandIn":
        return StandIn(f"-{written(self)}")

    def __index__(self) -> NoReturn:
        raise NeedsRun(f"the number {self}")

    def __format__(self, specification: str) -> str:
        return str(self)

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[str]]:
        return StandIn, (written(self),)

    def _compare(self, symbol: str, other: object) -> "StandIn":
        return StandIn(f"{written(self)} {symbol} {written(other)}")

    __int__ = __float__ = __index__
    __hash__ = str.__hash__


for _name, _symbol in _COMPARISONS.items():
    setattr(StandIn, f"__{_name}__", functools.partialmethod(StandIn._compare, _symbol))


class PartlyKnown:
    """An object such as `ti`, of which some attributes are known. `look_up` may know others."""

    def __init__(self, name: str, known: Mapping[str, Any], look_up: Callable[[str], Any] | None = None) -> None:
        vars(self).update(known, __name=name, __look_up=look_up)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        look_up = vars(self)["__look_up"]
        return look_up(attribute) if look_up else StandIn(f"{self}.{attribute}")

    def __repr__(self) -> str:
        return stand_in(vars(self)["__name"])


def called(name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> StandIn:
    """The result of a call that is not made."""
    arguments = [*map(written, args), *(f"{key}={written(value)}" for key, value in kwargs.items())]
    return StandIn(f"{name}({', '.join(arguments)})")


def written(value: Any) -> str:
    """A value as a part of a stand-in's name."""
    if isinstance(value, StandIn):
        return str(value)[1:-1]
    if isinstance(value, jinja2.Undefined):
        return str(value._undefined_name)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{written(key)}: {written(item)}" for key, item in value.items()) + "}"
    return without_addresses(repr(value) if isinstance(value, str) else str(value))


def is_unknown(value: Any) -> bool:
    """True if it is a stand-in, or holds one, or is text that was made with one."""
    if isinstance(value, str):
        return str.__contains__(value, OPENING)
    if isinstance(value, dict | list | tuple):
        return any(map(is_unknown, value.items() if isinstance(value, dict) else value))
    return isinstance(value, PartlyKnown)


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text)
