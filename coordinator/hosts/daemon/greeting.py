"""A server's first frame, by which a client tells whether the two run the same code."""

import hashlib
import sys
from pathlib import Path


def digest_of_sources(root: Path) -> str:
    """By their contents, since an installer may give a file the time that it has in the installer's cache."""
    digest = hashlib.sha256()
    for package in ("coordinator", "handler_sdk"):
        for file in sorted((root / package).rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _installed_now() -> bytes:
    return f"{sys.prefix} {digest_of_sources(Path(__file__).parents[3])}".encode()


GREETING = _installed_now()
"""It is made on import, so a process that was started before an upgrade keeps the old one."""


def was_upgraded() -> bool:
    """Whether this package's files have been replaced since this process, or its parent, imported this module."""
    return _installed_now() != GREETING
