"""Reads the text files that users write."""

import errno
import io
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.limits import Limits


class Files(msgspec.Struct, frozen=True):
    """The disk, overlaid with files that are held in memory: an editor's unsaved text, or text as it was checked."""

    held: Mapping[Path, bytes] = msgspec.field(default_factory=dict)

    def read(self, path: Path, most: int | None = None) -> bytes:
        """All of it, or the first `most` bytes. The path may lead into a zip file. Raises OSError."""
        if self.held and path in self.held:
            return self.held[path][:most]
        try:
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a third faster, and a search reads every file)
                # Asking for `most` at once would set that much memory aside, for each small file.
                if most is None or 0 < os.fstat(file.fileno()).st_size < most:
                    return file.read()[:most]
                with io.BufferedReader(file) as buffered:
                    return buffered.read(most)
        except NotADirectoryError:
            return _read_member(path, most)

    def lines(self, file: str) -> list[str]:
        """It has none if it cannot be read."""
        try:
            data = self.read(Path(file), Limits().max_file_bytes)
        except (OSError, ValueError):
            return []
        return [line.decode("utf-8-sig", errors="replace") for line in data.splitlines()]


DISK = Files()


def _read_member(path: Path, most: int | None) -> bytes:
    import zipfile
    import zlib

    archive = next(parent for parent in path.parents if parent.exists())
    try:
        with zipfile.ZipFile(archive) as opened, opened.open(path.relative_to(archive).as_posix()) as member:
            return member.read(-1 if most is None else most)
    except (KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise OSError(errno.EIO, str(error)) from None


def absolute(path: str | Path, directory: Path | None = None) -> Path:
    """The path as seen from `directory`. Links are not resolved, so messages show the names that the user knows."""
    return Path(os.path.abspath(os.path.join(directory or "", os.path.expanduser(path))))  # noqa: PTH100, PTH111, PTH118


def read_text(path: Path, limits: Limits) -> str:
    """The file as UTF-8, without a byte order mark and with `\\n` for every kind of line end."""
    return decode_text(path, read_bytes(path, limits), limits)


def read_bytes(path: Path, limits: Limits, files: Files = DISK) -> bytes:
    """At most one byte more than the limit allows."""
    try:
        return files.read(path, limits.max_file_bytes + 1)
    except OSError as error:
        raise DiagnosticError(
            Code.UNREADABLE_FILE, f"cannot read `{path.name}`: {error.strerror}", Location(str(path))
        ) from None


def decode_text(path: Path, data: bytes, limits: Limits) -> str:
    if len(data) > limits.max_file_bytes:
        raise too_long(path, limits)
    if b"\0" in data:
        raise _not_utf8(path, data, data.index(b"\0"), "it has NUL bytes, as UTF-16 does")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.object, error.start, f"byte {error.object[error.start]:#x}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def too_long(path: Path, limits: Limits) -> DiagnosticError:
    message = f"`{path.name}` has more bytes than {limits.cite('max_file_bytes')}"
    return DiagnosticError(Code.LIMIT_EXCEEDED, message, Location(str(path)))


def _not_utf8(path: Path, data: bytes, offset: int, cause: str) -> DiagnosticError:
    location = Location(str(path), data.count(b"\n", 0, offset) + 1)
    message = f"`{path.name}` is not UTF-8 text ({cause})"
    return DiagnosticError(Code.UNREADABLE_FILE, message, location, "save it with the UTF-8 encoding")
