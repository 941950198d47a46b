"""Keeps the files that tasks hand to each other in Airflow's object storage, so that workers need no shared disk."""

import contextlib
import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from coordinator.airflow.compat import core
from coordinator.model.contract import Handler
from coordinator.model.payload import FileReference

SETTING = "`[coordinator] file_store`"
_SECONDS_TO_LOCK = 60
"""A folder that is younger than this may belong to a task that has yet to lock it."""


class ObjectFiles:
    """The `FileStore` of one try, under the URI `store`. Leaving its `with` deletes the try's local copies."""

    def __init__(self, store: str | None, instance: Any) -> None:
        self._store = store
        self._instance = instance
        self._copies: dict[str, Path] = {}
        """By location."""
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @cached_property
    def folder(self) -> str | None:
        return str(self._scratch / "written") if self._store else None

    def keep(self, path: Path) -> str:
        instance = self._instance
        task = instance.task_id if instance.map_index in (None, -1) else f"{instance.task_id}.{instance.map_index}"
        names = (f"dag_id={instance.dag_id}", f"run_id={instance.run_id}", f"task_id={task}", uuid.uuid4().hex[:16])
        key = "/".join(quote(os.fsencode(name), safe="=+") for name in (*names, path.name))
        location = f"{self._prefix}{key}"
        with self._reaching(location):
            remote = f"{self._root.path.rstrip('/')}/{key}"
            if self._root.protocol in ("file", "local", ""):
                Path(remote).parent.mkdir(parents=True, exist_ok=True)
            self._root.fs.put_file(str(path), remote)
        self._copies[location] = path
        return location

    def fetch(self, location: str) -> Path:
        if location in self._copies:
            return self._copies[location]
        key = location.removeprefix(self._prefix)
        name = unquote(key.rpartition("/")[2], errors="surrogateescape")
        if key == location or {"", ".", ".."} & {*key.split("/"), name} or "/" in name:
            raise ValueError(f"names the file `{location}`, which is not under {SETTING}")
        path = self._scratch / uuid.uuid4().hex[:16] / name
        path.parent.mkdir(parents=True)
        try:
            with self._reaching(location):
                self._root.fs.get_file(f"{self._root.path.rstrip('/')}/{key}", str(path))
        except FileNotFoundError:
            raise ValueError(f"names the file `{location}`, which is gone from the store") from None
        self._copies[location] = path
        return path

    def send(self, value: Any) -> Any:
        """A Python value with a stored reference in place of each table and `File`. It is the same if it has none."""
        from handler_sdk._extension import replace_references, store_files

        folder = self._scratch / "converted"

        def keep_if_new(reference: dict[str, Any]) -> dict[str, Any]:
            path = Path(reference["$file"])
            if not path.resolve().is_relative_to(folder.resolve()):
                return reference
            return FileReference(self.keep(path), reference["media_type"], path.stat().st_size).as_json()

        stored = store_files(value, str(folder))
        return value if stored is value else replace_references(stored, keep_if_new)

    def receive(self, value: Any) -> Any:
        """A Python value in which each reference names a local copy of its file. It is the same if it has none."""
        from handler_sdk._extension import replace_references

        return replace_references(value, lambda reference: reference | {"$file": str(self.fetch(reference["$file"]))})

    @property
    def _prefix(self) -> str:
        """How each location begins. It leaves out the id of the connection, which the URI has as its user."""
        if not self._store:
            raise ValueError(f"holds a file or a table, and there is nowhere to keep it: set {SETTING}")
        parts = urlsplit(self._store)
        return f"{parts.scheme or 'file'}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"

    @cached_property
    def _root(self) -> Any:
        from airflow.sdk import ObjectStoragePath

        return ObjectStoragePath(str(self._store))

    @cached_property
    def _scratch(self) -> Path:
        """Beside the bundles, since `coordinator serve` must see those at the same path even from another container."""
        parent = Path(core.get_bundle_storage_root_path(), f"_coordinator_files_{os.geteuid()}")
        parent.parent.mkdir(parents=True, exist_ok=True)
        parent.mkdir(mode=0o700, exist_ok=True)
        return self._stack.enter_context(_claimed_folder(parent))

    @contextlib.contextmanager
    def _reaching(self, location: str) -> Iterator[None]:
        """Each store's library has errors of its own, and a later try may be spared any of them."""
        try:
            yield
        except FileNotFoundError:
            raise
        except Exception as error:
            raise OSError(f"cannot reach `{location}`: {type(error).__name__}: {error}") from None


def uses_files(handler: Handler) -> bool:
    signature = handler.signature
    return _has_file([signature.returns, *(parameter.schema for parameter in signature.parameters.values())])


def _has_file(schema: Any) -> bool:
    if isinstance(schema, dict):
        return schema.get("format") == "file" or _has_file(list(schema.values()))
    return isinstance(schema, list) and any(map(_has_file, schema))


@contextlib.contextmanager
def _claimed_folder(parent: Path) -> Iterator[Path]:
    """A new folder, which is locked while it is in use. Those that killed tasks left behind are deleted."""
    for other in parent.iterdir():
        with contextlib.suppress(OSError), _locked(other):
            if time.time() - other.stat().st_mtime > _SECONDS_TO_LOCK:
                shutil.rmtree(other)
    folder = parent / uuid.uuid4().hex[:16]
    folder.mkdir()
    with _locked(folder, waits=True):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _locked(folder: Path, *, waits: bool = False) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if waits else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
