"""Tells whether the files of a bundle have changed, at a cost that does not grow with their number."""

import contextlib
import os
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

import watchfiles

from coordinator.readers.bundles.source_index import STAMP, snapshot

_MARKER_SECONDS = 1.0
_LEAST_SECONDS_BETWEEN_COMPARISONS = 5.0
_COMPARISON_SHARE = 0.01
"""Comparing every file may take this much of one core."""


class ChangeWatch:
    """Any thread may use it.

    Events come late, but in order. So it writes a marker into a folder of its own, which it also watches, and reads
    events until the marker's: every earlier edit has then been seen. A network file system sends no events, and for
    that `compare_files` is called now and then.
    """

    def __init__(self, root: Path, announce: Callable[[str], None], scratch: Path) -> None:
        """Its own folder is made in `scratch`."""
        self._root = root
        self._announce = announce
        self._lock = threading.Lock()
        self._markers = tempfile.TemporaryDirectory(dir=scratch)
        self._marker_count = 0
        self._events: Generator[set[Any], None, None] | None = None
        self._watched: tuple[str, int] | None = None
        self._is_source = watchfiles.DefaultFilter()
        self._differs = False
        self._files = snapshot([root])
        self._compare_at = time.monotonic() + _LEAST_SECONDS_BETWEEN_COMPARISONS

    @property
    def is_working(self) -> bool:
        return self._events is not None

    def has_changed(self) -> bool:
        """Since the last call. It is true whenever that cannot be told."""
        with self._lock:
            differs, self._differs = self._differs, False
            try:
                # Tools such as git-sync deploy by pointing a link at another folder.
                folder = os.path.realpath(self._root), self._root.stat().st_ino
                if folder != self._watched:
                    self._watch(folder)
                    return True
                return self._read_events() or differs
            except (OSError, RuntimeError) as error:
                if self._events is not None:
                    self._announce(f"cannot watch `{self._root}`, so each use will compare its files: {error}")
                self._stop_watching()
                if isinstance(error, FileNotFoundError):
                    self._watched = None
                return True

    def compare_files(self, other_roots: Sequence[Path]) -> bool:
        """Look at every file, if that is due. True if one has changed, which `has_changed` will also report."""
        if (began := time.monotonic()) < self._compare_at:
            return False
        before, self._files = self._files, snapshot([self._root, *other_roots])
        self._compare_at = began + max(
            _LEAST_SECONDS_BETWEEN_COMPARISONS, (time.monotonic() - began) / _COMPARISON_SHARE
        )
        if self._files == before:
            return False
        with self._lock:
            self._differs = True
        return True

    def close(self) -> None:
        with self._lock:
            self._stop_watching()
            self._markers.cleanup()

    def _watch(self, folder: tuple[str, int]) -> None:
        self._stop_watching()
        self._watched = folder
        # Nothing runs between two reads but the thread that collects the events.
        self._events = watchfiles.watch(
            folder[0],
            self._markers.name,
            watch_filter=None,
            debounce=1,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            force_polling=False,
            ignore_permission_denied=True,
        )
        next(self._events)

    def _stop_watching(self) -> None:
        if self._events is not None:
            self._events.close()
            self._events = None

    def _read_events(self) -> bool:
        if self._events is None:
            return True
        self._marker_count += 1
        marker = Path(os.path.realpath(self._markers.name), str(self._marker_count))
        marker.touch()
        has_changed, was_marked, deadline = False, False, time.monotonic() + _MARKER_SECONDS
        while not was_marked and time.monotonic() < deadline:
            for change, name in next(self._events):
                path = Path(name)
                if path.parent.name == marker.parent.name:
                    was_marked |= path.name == marker.name
                else:
                    has_changed |= path.name != STAMP and self._is_source(change, name)
        with contextlib.suppress(OSError):
            marker.unlink()
        return has_changed or not was_marked
