"""Moves the files in a try's values between its host, which sees local paths, and a store."""

from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from coordinator.model.payload import FileReference, with_files


class FileStore(Protocol):
    """Where one try's files are kept. A ValueError completes the sentence "the value ..."."""

    @property
    def folder(self) -> str | None:
        """Where the try may write. It need not exist yet."""

    def keep(self, path: Path) -> str:
        """Take a finished file under `folder` into the store, and give its location there."""

    def fetch(self, location: str) -> Path:
        """A local path from which a kept file can be read. A location outside the store is refused."""


class FileTransfer:
    """Converts the references of one try."""

    def __init__(self, store: FileStore) -> None:
        self._store = store
        self._known: dict[str, FileReference] = {}
        """By local path: the files that the try was given, and those that it has handed over."""

    @property
    def folder(self) -> str:
        return self._store.folder or ""

    def to_host(self, text: bytes) -> bytes:
        return with_files(text, self._fetch)

    def from_host(self, text: bytes) -> bytes:
        return with_files(text, self._keep)

    def _fetch(self, file: FileReference) -> FileReference:
        path = str(self._store.fetch(file.location))
        self._known[path] = file
        return replace(file, location=path)

    def _keep(self, file: FileReference) -> FileReference:
        if known := self._known.get(file.location):
            return replace(known, media_type=file.media_type)
        path, folder = Path(file.location).resolve(), Path(self.folder)
        if not self.folder or not path.is_relative_to(folder.resolve()):
            raise ValueError(f"names the file `{file.location}`, which is outside the folder of its try")
        if not path.is_file():
            raise ValueError(f"names the file `{file.location}`, which does not exist")
        size = path.stat().st_size
        return FileReference(self._store.keep(folder / path.relative_to(folder.resolve())), file.media_type, size)
