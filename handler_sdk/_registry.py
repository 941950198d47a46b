"""The `task_handler` decorator."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Registration(NamedTuple):
    dag_id: str
    task_id: str
    function: Callable[..., Any]
    file: str
    line: int


_collectors: list[list[Registration]] = []


def task_handler(*, dag_id: str, task_id: str | None = None) -> Callable[[Function], Function]:
    """Declare the decorated function to be the handler of a stub. The function itself is not changed.

    `task_id` is the stub's full id, with any group prefix. It defaults to the function's name.
    """
    if not isinstance(dag_id, str) or not isinstance(task_id, str | None):
        raise TypeError(f"task_handler takes ids as strings, not dag_id={dag_id!r}, task_id={task_id!r}")

    def register(function: Function) -> Function:
        name = task_id or getattr(function, "__name__", None)
        if not callable(function) or name is None:
            raise TypeError(f"task_handler needs a function with a name, or a task_id; got {function!r}")
        if _collectors:
            caller = sys._getframe(1)
            _collectors[-1].append(Registration(dag_id, name, function, caller.f_code.co_filename, caller.f_lineno))
        return function

    return register


@contextlib.contextmanager
def collecting() -> Iterator[list[Registration]]:
    """The handlers declared in this block, apart from those that a nested block collects."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()
