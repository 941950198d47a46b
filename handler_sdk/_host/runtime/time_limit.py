"""The time limit on importing one file."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType


class ImportTimeout(BaseException):
    pass


class TimeLimit:
    def __init__(self, seconds: float) -> None:
        self.announce: Callable[[str | None], None] = lambda file: None
        """Is told the file whose time is running, or None while none's is."""
        self._seconds = seconds
        self._file: str | None = None

    @contextlib.contextmanager
    def running(self, file: str) -> Iterator[None]:
        """Raises `ImportTimeout` in the block when the time is up."""

        def expire(number: int, frame: FrameType | None) -> None:
            raise ImportTimeout

        signal.signal(signal.SIGALRM, expire)
        self._start(file, self._seconds)
        try:
            yield
        finally:
            self._file = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """The block is not the file's own work. It has a far longer limit, in case it hangs."""
        if (
            (file := self._file) is None
            or not self._seconds
            or threading.current_thread() is not threading.main_thread()
        ):
            yield
            return
        left, _ = signal.setitimer(signal.ITIMER_REAL, max(10 * self._seconds, 300))
        self._file = None
        self.announce(None)
        try:
            yield
        finally:
            self._start(file, left or self._seconds)

    def _start(self, file: str, seconds: float) -> None:
        self._file = file
        self.announce(file)
        signal.setitimer(signal.ITIMER_REAL, seconds)
