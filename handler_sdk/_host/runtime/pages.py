"""Has a forked worker copy, while it waits for its try, the memory that the try is likely to write to.

A fork shares its parent's pages until it writes to one, and Python writes to every object that it so much as reads.
Copying those pages one fault at a time is most of what a quick try costs. They are much the same from try to try, so
now and then a worker notes which it copied, and later workers ask the kernel for them all at once.

Asking changes no byte. A list that is wrong or half written, or a kernel that refuses, only costs time.
"""

import contextlib
import ctypes
import mmap
import os
import re
import struct
from pathlib import Path

_RANGE = struct.Struct("@NN")
"""An address and a length, as in C's `iovec`."""
_MOST_PAGES = 8192
_LARGEST_MAPPING = 1 << 30
"""A larger one is address space that an allocator has reserved, or the user's data."""
_FIRST_SCOUT, _SCOUT_EVERY = 2, 64
_RANGES_IN_A_CALL = 1024
_PROCESS_MADVISE, _THIS_PROCESS, _POPULATE_WRITE = 440, -10000, 23
"""Linux's numbers for a system call, for `PIDFD_SELF` and for `MADV_POPULATE_WRITE`."""
_WRITABLE = re.compile(rb"^(\w+)-(\w+) rw-p", re.MULTILINE)
_OWN_PAGES = re.compile(rb"\x81+")
"""In the top bytes of the entries of /proc/self/pagemap: present, in no file, and mapped by this process alone."""

_libc = ctypes.CDLL(None)
_madvise, _syscall = _libc.madvise, _libc.syscall
_madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
_syscall.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_char_p, ctypes.c_long, ctypes.c_long, ctypes.c_long]


class PageList:
    """The fork server makes one, in memory that it shares with its workers. It needs Linux."""

    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, _RANGE.size * (1 + _MOST_PAGES))
        """The size of the list in bytes, and then its ranges."""
        self._forks = 0
        self._mappings: list[tuple[int, int]] = []
        """In a scout, those that it was born with. Later workers will not have the ones that it adds."""

    def count_fork(self) -> None:
        self._forks += 1

    def begin(self) -> None:
        """Call in each new worker. A scout copies nothing ahead, or no page would ever leave the list."""
        with contextlib.suppress(OSError):
            if self._forks % _SCOUT_EVERY == _FIRST_SCOUT:
                listed = _WRITABLE.findall(Path("/proc/self/maps").read_bytes())
                self._mappings = [(int(start, 16), int(end, 16)) for start, end in listed]
            elif size := _RANGE.unpack_from(self._shared)[0]:
                _copy(self._shared[_RANGE.size : _RANGE.size + size])

    def end(self) -> None:
        """Call once a worker's only try is over."""
        if self._mappings:
            with contextlib.suppress(OSError):
                ranges = _copied(self._mappings)
                if sum(length for _, length in ranges) <= _MOST_PAGES * mmap.PAGESIZE:
                    listed = b"".join(_RANGE.pack(*one) for one in [(len(ranges) * _RANGE.size, 0), *ranges])
                    self._shared[: len(listed)] = listed


def _copied(mappings: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The ranges within them that this process no longer shares."""
    page, ranges = mmap.PAGESIZE, []
    pagemap = os.open("/proc/self/pagemap", os.O_RDONLY)
    try:
        for start, end in mappings:
            if end - start <= _LARGEST_MAPPING:
                flags = os.pread(pagemap, (end - start) // page * 8, start // page * 8)[7::8]
                ranges += [(start + run.start() * page, len(run[0]) * page) for run in _OWN_PAGES.finditer(flags)]
    finally:
        os.close(pagemap)
    return ranges


def _copy(ranges: bytes) -> None:
    step = _RANGES_IN_A_CALL * _RANGE.size
    for batch in (ranges[start : start + step] for start in range(0, len(ranges), step)):
        # Only a recent Linux takes a whole list. Since 5.14 it takes single ranges.
        if _syscall(_PROCESS_MADVISE, _THIS_PROCESS, batch, len(batch) // _RANGE.size, _POPULATE_WRITE, 0) < 0:
            for address, length in _RANGE.iter_unpack(batch):
                _madvise(address, length, _POPULATE_WRITE)
