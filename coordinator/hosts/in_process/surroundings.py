"""What a try would have of its own in a process of its own: environment, folders, output and logging."""

import contextlib
import functools
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from coordinator.hosts.swaps import Swap, refilling, replacing

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)


class Surroundings(NamedTuple):
    environment: dict[str, str]
    directory: str
    path: list[str]
    """For `sys.path`."""

    @classmethod
    def present(cls) -> Self:
        return cls(environment(), os.getcwd(), list(sys.path))  # noqa: PTH109 (it is compared as text)

    def in_force(self) -> Swap["Surroundings"]:
        return Swap(Surroundings.present, _put, self)


def _put(wanted: Surroundings) -> None:
    put_environment(wanted.environment)
    os.chdir(wanted.directory)
    sys.path[:] = wanted.path


def environment() -> dict[str, str]:
    """A copy. `os.environ` decodes each variable anew, which several times a try is a tenth of a quick one."""
    encoded = getattr(os.environ, "_data", None)
    return dict(os.environ if encoded is None else map(_decoded, encoded.items()))


@functools.lru_cache(maxsize=4096)
def _decoded(variable: tuple[bytes, bytes]) -> tuple[str, str]:
    return os.fsdecode(variable[0]), os.fsdecode(variable[1])


def put_environment(wanted: dict[str, str]) -> None:
    present = environment()
    for name in present.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - present.items())


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items() if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not handler:
                signal.signal(number, handler)


@contextlib.contextmanager
def root_logger(level: int, *handlers: logging.Handler) -> Iterator[None]:
    """Within this block it has this level, and these handlers besides its own."""
    root = logging.root
    with (
        Swap(lambda: root.level, root.setLevel, level),
        replacing(root, "handlers", [*root.handlers, *handlers]),
        refilling(root.filters, root.filters.copy()),
    ):
        yield


@contextlib.contextmanager
def copying_output(log: Callable[[bytes], None]) -> Iterator[None]:
    """What is printed or logged goes where it would, which is to pytest, and also to the try's log."""
    out, err = _Tee("stdout", log), _Tee("stderr", log)
    level = logging.root.level
    try:
        with (
            replacing(sys, "stdout", out),
            replacing(sys, "stderr", err),
            # A task logs from INFO up, unless the test has chosen a level.
            root_logger(logging.INFO if level == logging.WARNING else level, _LogHandler(log)),
        ):
            yield
    finally:
        out.is_copying = err.is_copying = False


class _Tee:
    """A logger may hold on to one after its try. It then writes to whatever the stream is at the time."""

    def __init__(self, name: str, log: Callable[[bytes], None]) -> None:
        self.is_copying = True
        self._name = name
        self._stream = getattr(sys, name)
        self._log = log

    @property
    def _target(self) -> Any:
        return self._stream if self.is_copying else getattr(sys, self._name)

    def write(self, text: str) -> int:
        written: int = self._target.write(text)
        if self.is_copying:
            self._log(text.encode(errors="backslashreplace"))
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class _LogHandler(logging.Handler):
    def __init__(self, log: Callable[[bytes], None]) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._log(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        except Exception:
            self.handleError(record)
