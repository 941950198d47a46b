"""Notes the line at which a file creates each Dag and task, and at which it indexes a task's result."""

import functools
import linecache
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import airflow
from airflow.sdk import DAG

import handler_sdk
from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.dags.regions import Region
from coordinator.model.diagnostics import Location
from handler_sdk._extension import reading_no_data

_LIBRARIES = (
    "<",
    *(f"{folder}/" for folder in airflow.__path__),
    *(f"{sysconfig.get_path(kind)}/" for kind in ("stdlib", "purelib", "platlib")),
    f"{Path(__file__).parents[1]}/",
    f"{Path(handler_sdk.__file__).parent}/",
)


@dataclass
class Created:
    dag: DAG
    modules: dict[str, str]
    """The files that were being imported, innermost first, each with the name that it was imported by."""
    function: Callable[..., Any] | None
    """The `@dag` function whose call made it."""
    was_entered: bool = False
    """Airflow loads a Dag that was used in a `with` even if no variable holds it."""


created: dict[int, Created] = {}
bundle_files: set[str] = set()
"""These are the user's even where the bundle lies in an installed package."""
_sites: dict[int, tuple[object, CodeType, int]] = {}
"""By `id`, since Airflow's objects compare by value. Holding each object keeps its id from being reused."""


@functools.cache
def record_call_sites() -> None:
    _after(DAG, definitions.DAG_CREATED, lambda result, dag: _note_dag(dag))
    _after(DAG, "__enter__", lambda result, dag: _note_entered(dag))
    _after(DAG, "add_task", lambda result, dag, task: _note(task))
    _after(definitions.PlainXComArg, "__getitem__", lambda result, output, item: _note(result))
    # It parses a stub with libcst, whose native code reads the process's own memory map.
    decorated: Any = inspection.DecoratedOperator
    decorated.get_python_source = reading_no_data()(decorated.get_python_source)


def forget_dags() -> set[str]:
    """Returns the files that were being imported when one was made."""
    files = {file for each in created.values() for file in each.modules}
    created.clear()
    return files


def is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) and file not in bundle_files


def site_of(thing: object) -> Location | None:
    region = region_of(thing)
    return region.location if region else None


def region_of(thing: object) -> Region | None:
    if id(thing) not in _sites:
        return None
    _, code, instruction = _sites[id(thing)]
    line, last_line, start, end = _positions(code)[instruction // 2]
    if line is None or start is None:
        return Region(Location(code.co_filename, line), line or 0)
    # Python counts columns in bytes.
    text = linecache.getline(code.co_filename, line).rstrip().encode()
    before, within = text[:start], text[start : end if last_line == line else None]
    column, width = len(before.decode(errors="ignore")) + 1, len(within.decode(errors="ignore"))
    return Region(Location(code.co_filename, line, column, width), last_line or line)


def _after(owner: type, name: str, note: Callable[..., None]) -> None:
    method = getattr(owner, name)

    @functools.wraps(method)
    def noting(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        note(result, *args, **kwargs)
        return result

    setattr(owner, name, noting)


def _note(thing: object) -> None:
    for frame in _user_frames():
        # The constructor of a user's own operator is not where the task is declared.
        if frame.f_code.co_name != "__init__" or frame.f_locals.get("self") is not thing:
            _sites.setdefault(id(thing), (thing, frame.f_code, frame.f_lasti))
            return


def _note_dag(dag: DAG) -> None:
    _note(dag)
    modules: dict[str, str] = {}
    for frame in _frames():
        if frame.f_code.co_name == "<module>":
            modules.setdefault(frame.f_code.co_filename, frame.f_globals.get("__name__", ""))
    function = next(filter(None, map(inspection.dag_function_called, _frames())), None)
    created[id(dag)] = Created(dag, modules, function)


def _note_entered(dag: DAG) -> None:
    if id(dag) in created:
        created[id(dag)].was_entered = True


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _user_frames() -> Iterator[FrameType]:
    return (frame for frame in _frames() if not is_library(frame.f_code.co_filename))


@functools.lru_cache(maxsize=16)
def _positions(code: CodeType) -> list[tuple[int | None, ...]]:
    return list(code.co_positions())
