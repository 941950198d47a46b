"""Writes the log of a try."""

import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from coordinator.model.masking import MaskedLines, Masker


class TryLog:
    """One try's log, with its secrets masked. The file is made on the first line, since most quick tasks print none."""

    def __init__(
        self,
        path: Callable[[], Path],
        masker: Masker,
        show: Callable[[bytes], None],
        on_fault: Callable[[OSError], None],
    ) -> None:
        self._path = path
        self._show = show
        self._on_fault = on_fault
        self._lines = MaskedLines(masker)
        self._lock = threading.Lock()
        self._file: BinaryIO | None = None
        self._is_broken = False

    def write(self, chunk: bytes) -> None:
        with self._lock:
            self._emit(self._lines.feed(chunk))

    def close(self, ending: str = "") -> None:
        """`ending` is kept in the file but not shown, because the report shows it."""
        with self._lock:
            self._emit(self._lines.finish())
            self._keep(ending.encode())
            if self._file:
                with contextlib.suppress(OSError):
                    self._file.close()

    def _emit(self, lines: bytes) -> None:
        if lines:
            self._show(lines)
            self._keep(lines)

    def _keep(self, lines: bytes) -> None:
        if not lines or self._is_broken:
            return
        try:
            if self._file is None:
                self._file = self._path().open("ab")
            self._file.write(lines)
            self._file.flush()
        except OSError as error:
            self._is_broken = True
            self._on_fault(error)
