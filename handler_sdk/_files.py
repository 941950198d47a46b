"""Files that pass from one task to another."""

import contextlib
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handler_sdk import _session
from handler_sdk._codec import nodes

UNKNOWN_MEDIA_TYPE = "application/octet-stream"
_chosen_folder: ContextVar[str | None] = ContextVar("folder", default=None)


class File:
    """A file that a handler returns or is given. Only a reference to it is stored as the task's result.

    A file that a handler is given must not be changed, since other tasks may read it too.
    """

    def __init__(self, path: str | os.PathLike[str], media_type: str | None = None) -> None:
        """Refers to a file anywhere on this machine, which is copied when it is returned."""
        self.path = Path(path).absolute()
        self.media_type = media_type
        self._given_to: str | None = None

    @classmethod
    def new(cls, name: str, media_type: str | None = None) -> "File":
        """A place to write a file called `name`, from which it is passed on without a copy."""
        if name in ("", ".", "..") or "/" in name:
            raise ValueError(f"File.new takes the name of a file, with no folder, not {name!r}")
        folder = _chosen_folder.get() or _session.current().file_folder
        if not folder:
            raise RuntimeError("files cannot be passed on here, because no place to store them is configured")
        Path(folder).mkdir(parents=True, exist_ok=True)
        return cls(Path(tempfile.mkdtemp(prefix="", dir=folder), name), media_type)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"File({str(self.path)!r}, {self.media_type!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and (self.path, self.media_type) == (other.path, other.media_type)

    def __hash__(self) -> int:
        return hash(self.path)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        return core_schema(None)


@dataclass(frozen=True)
class MediaType:
    """Says what a file holds, as in `Annotated[File, MediaType("text/csv")]`. `image/*` stands for any image."""

    name: str

    def __post_init__(self) -> None:
        parts = _parts(self.name)
        if len(parts) != 2 or not all(parts):
            raise ValueError(f"a media type is written like 'text/csv', not {self.name!r}")

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        if source is not File:
            raise TypeError(f"MediaType annotates a `File` itself, not {source}")
        return core_schema(self.name)


def is_reference(value: Any) -> bool:
    """Whether a JSON value is the protocol's form of a file."""
    return isinstance(value, dict) and isinstance(value.get("$file"), str) and isinstance(value.get("media_type"), str)


def receive(reference: Mapping[str, Any], declared: str | None = None) -> File:
    """The file that a reference stands for. Raises `ValueError` if it is missing or of another media type."""
    file = File(reference["$file"], reference["media_type"])
    check(file, declared)
    file._given_to = _current_folder()
    return file


def send(file: File, declared: str | None = None) -> dict[str, str]:
    """The reference to a file, which is first copied into the try's folder unless it may be passed on as it is."""
    media_type = file.media_type
    if media_type in (None, UNKNOWN_MEDIA_TYPE) and declared and "*" not in declared:
        media_type = declared
    path, folder = file.path, _current_folder()
    if folder is not None and file._given_to != folder and not _lies_in(path, folder):
        path = File.new(path.name).path
        shutil.copyfile(file.path, path)
    return {"$file": str(path), "media_type": media_type or UNKNOWN_MEDIA_TYPE}


def check(file: File, declared: str | None) -> None:
    if not file.path.is_file():
        raise ValueError(f"`{file.path}` is not a regular file" if file.path.exists() else f"`{file.path}` is missing")
    if declared and file.media_type and file.media_type != UNKNOWN_MEDIA_TYPE:
        pairs = zip(_parts(declared), _parts(file.media_type), strict=False)
        if not all(wanted in ("*", given) for wanted, given in pairs):
            raise ValueError(f"the file `{file.path.name}` is {file.media_type}, not {declared}")


@contextlib.contextmanager
def writing_to(folder: str | os.PathLike[str]) -> Iterator[None]:
    """In this block, files go to `folder` in place of the try's own."""
    token = _chosen_folder.set(os.fspath(folder))
    try:
        yield
    finally:
        _chosen_folder.reset(token)


def core_schema(media_type: str | None) -> nodes.Node:
    """How pydantic reads and writes a `File`."""
    serializer = {"type": "function-plain", "function": functools.partial(_write, media_type), "when_used": "json"}
    return nodes.reference(functools.partial(_read, media_type), File, media_type) | {"serialization": serializer}


def _read(media_type: str | None, value: Any) -> File:
    if isinstance(value, File):
        return value
    if not is_reference(value):
        raise ValueError("input should be a file")
    return receive(value, media_type)


def _write(media_type: str | None, file: Any) -> dict[str, str]:
    if not isinstance(file, File):
        raise TypeError(f"a `{type(file).__name__}` is not a `File`")
    return send(file, media_type)


def _current_folder() -> str | None:
    """None outside a try."""
    return _chosen_folder.get() or (_session.current().file_folder if _session.is_active() else None)


def _lies_in(path: Path, folder: str) -> bool:
    return bool(folder) and not path.is_symlink() and path.resolve().is_relative_to(Path(folder).resolve())


def _parts(media_type: str) -> list[str]:
    return media_type.partition(";")[0].strip().lower().split("/")
