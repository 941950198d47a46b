"""A timer that can be paused, for a try's timeout."""

import threading
import time
from collections.abc import Callable


class Countdown:
    """Calls `expire` from a thread of its own, once it has run for `seconds` outside pauses. Pauses nest."""

    def __init__(self, seconds: float, expire: Callable[[], object]) -> None:
        self._left = seconds
        self._expire = expire
        self._changed = threading.Condition()
        self._pauses = 0
        self._is_cancelled = False
        self._counted_until = time.monotonic()
        threading.Thread(target=self._count, daemon=True).start()

    def pause(self, is_paused: bool) -> None:
        with self._changed:
            self._catch_up()
            self._pauses = max(self._pauses + (1 if is_paused else -1), 0)
            self._changed.notify()

    def cancel(self) -> None:
        with self._changed:
            self._is_cancelled = True
            self._changed.notify()

    def _catch_up(self) -> None:
        now = time.monotonic()
        if not self._pauses:
            self._left -= now - self._counted_until
        self._counted_until = now

    def _count(self) -> None:
        with self._changed:
            while not self._is_cancelled and self._left > 0:
                self._changed.wait(None if self._pauses else min(self._left, threading.TIMEOUT_MAX))
                self._catch_up()
            if self._is_cancelled:
                return
        self._expire()
