"""The files that a run's tasks hand to each other. They lie in the run's folder, and are pruned with it."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from coordinator.model.payload import FileReference, with_files

FOLDER = "files"
CALLS = Path("runs", "calls")
"""Stands for a run's folder when a task is called on its own."""
_CALLS_LAST_SECONDS = 24 * 60 * 60


class LocalFiles:
    """A `FileStore` for one try. Locations start from the store's home, so a project can be moved."""

    def __init__(self, home: Path, run_folder: Path) -> None:
        self._home = home
        self._run_folder = run_folder
        self.folder = f"{run_folder}/{FOLDER}/{os.urandom(8).hex()}"
        self._kept: set[Path] = set()

    def keep(self, path: Path) -> str:
        """The file is on the disk before the success that names it is saved."""
        with path.open("rb") as file:
            os.fsync(file.fileno())
        self._kept.add(path)
        return str(path.relative_to(self._home))

    def fetch(self, location: str) -> Path:
        path = self._home / location
        if not path.resolve().is_relative_to(self._home.resolve() / "runs") or FOLDER not in Path(location).parts:
            raise ValueError(f"names the file `{location}`, which is not in the run store")
        if not path.is_file():
            raise ValueError(f"names the file `{location}`, which is gone from the run store")
        return path

    def adopt(self, text: bytes) -> bytes:
        """A value whose files all lie in this run's folder. Those of other runs are linked there, to outlast them."""
        return with_files(text, self._adopt)

    def _adopt(self, file: FileReference) -> FileReference:
        _, _, *within_its_run = Path(file.location).parts
        own = self._run_folder.joinpath(*within_its_run)
        if not own.exists():
            source = self.fetch(file.location)
            own.parent.mkdir(parents=True, exist_ok=True)
            unfinished = own.with_name(os.urandom(8).hex())
            try:
                unfinished.hardlink_to(source)
            except OSError:
                shutil.copyfile(source, unfinished)
            unfinished.replace(own)
            self.keep(own)
        return replace(file, location=str(own.relative_to(self._home)))

    def remove_leftovers(self) -> None:
        """Once the try is over: whatever it wrote and did not hand on, such as half a table."""
        if not os.access(self.folder, os.F_OK):
            return
        if not self._kept:
            shutil.rmtree(self.folder, ignore_errors=True)
        for path in list(Path(self.folder).rglob("*")):
            if path not in self._kept:
                with contextlib.suppress(OSError):
                    path.unlink()


def files_for_call(home: Path) -> LocalFiles:
    """A call has no run to be pruned with, so its files last for a day, or until any run is pruned."""
    for folder in (home / CALLS / FOLDER).glob("*"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - _CALLS_LAST_SECONDS:
                shutil.rmtree(folder)
    return LocalFiles(home, home / CALLS)


def remove_unused_files(run_folder: Path, is_named: Callable[[str], bool]) -> None:
    """Remove each try's folder that `is_named` finds in none of the run's values."""
    for folder in (run_folder / FOLDER).glob("*"):
        if not is_named(folder.name):
            shutil.rmtree(folder, ignore_errors=True)
