"""The `task_handler` decorator."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])


class HandlerId(NamedTuple):
    """What a handler serves: one task of one Dag, or every stub called `handler_name`. The rest is empty."""

    dag_id: str = ""
    task_id: str = ""
    handler_name: str = ""

    def __str__(self) -> str:
        return f"`{self.handler_name}`" if self.handler_name else f"`{self.task_id}` of Dag `{self.dag_id}`"


class Registration(NamedTuple):
    """One use of the decorator, and where it is written."""

    id: HandlerId
    function: Callable[..., Any]
    file: str
    line: int
    local_names: dict[str, Any]
    """The variables of the function in which it is written, if any, since annotations may name them."""
    module_file: str
    """The file whose import has led to it."""


_collectors: list[list[Registration]] = []


@overload
def task_handler(function: Function, /) -> Function: ...


@overload
def task_handler(*, name: str | None = None) -> Callable[[Function], Function]: ...


@overload
def task_handler(dag_id: str, task_id: str | None = None) -> Callable[[Function], Function]: ...


def task_handler(dag_id: Any = None, task_id: Any = None, *, name: Any = None) -> Any:
    """Declare the decorated function to be a handler. The function itself is not changed.

    `@task_handler` and `@task_handler(name="send")` serve every stub of that name, in any Dag.
    `@task_handler("sales")` and `@task_handler("sales", "eu.total")` serve one task of one Dag, and win over a
    named handler. The task id includes any group prefix. It, or the name, defaults to the function's name.
    """
    if callable(dag_id) and task_id is None and name is None:
        return _register(dag_id, None, None, None)
    for label, value in (("dag_id", dag_id), ("task_id", task_id), ("name", name)):
        if not isinstance(value, str | None):
            raise TypeError(f"task_handler takes ids as strings, not {label}={value!r}")
    if dag_id == "" or name == "":
        raise TypeError("task_handler takes no empty `dag_id` or `name`")
    if dag_id is not None and name is not None:
        raise TypeError("task_handler takes a `name`, for stubs in any Dag, or a `dag_id`, but not both")
    if dag_id is None and task_id is not None:
        raise TypeError(f"task_handler needs a `dag_id` with `task_id`; for stubs in any Dag, write name={task_id!r}")

    def decorate(function: Function) -> Function:
        return _register(function, dag_id, task_id, name)

    return decorate


def _register(function: Function, dag_id: str | None, task_id: str | None, name: str | None) -> Function:
    chosen = task_id or name or getattr(function, "__name__", None)
    if not callable(function) or chosen is None:
        wanted = "a task_id" if dag_id else "a `name`"
        raise TypeError(f"task_handler needs a function with a name, or {wanted}; got {function!r}")
    if _collectors:
        handler_id = HandlerId(dag_id, chosen) if dag_id else HandlerId(handler_name=chosen)
        caller = sys._getframe(2)
        local_names = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)
        top = caller
        while top.f_back and top.f_code.co_name != "<module>":
            top = top.f_back
        file, line = caller.f_code.co_filename, caller.f_lineno
        _collectors[-1].append(Registration(handler_id, function, file, line, local_names, top.f_code.co_filename))
    return function


@contextlib.contextmanager
def collecting() -> Iterator[list[Registration]]:
    """The handlers declared in this block, apart from those that a nested block collects."""
    _collectors.append([])
    try:
        yield _collectors[-1]
    finally:
        _collectors.pop()
