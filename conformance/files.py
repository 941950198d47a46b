"""Lays out the files of a case, and says what a host made of them."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from conformance.cases import ScratchPath, Spec, demand


@contextlib.contextmanager
def with_files(spec: Spec) -> Iterator[Spec]:
    """Yields the case with real paths in it, while its `files` and `links` exist."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        spec = _with_paths({"file_folder": ScratchPath("try/files")} | spec, scratch)
        for file, text in spec.get("files", {}).items():
            (scratch / file).parent.mkdir(parents=True, exist_ok=True)
            (scratch / file).write_bytes(text.encode())
        for link, target in spec.get("links", {}).items():
            (scratch / link).parent.mkdir(parents=True, exist_ok=True)
            (scratch / link).symlink_to(scratch / target)
        yield spec
        for file, text in spec.get("files", {}).items():
            demand((scratch / file).is_file(), f"`{file}` is gone")
            demand((scratch / file).read_bytes() == text.encode(), f"`{file}` was changed")


def opened(value: Any, file_folder: str) -> Any:
    """The value, with each file in the try's folder as `{kept: NAME, media_type, text}`."""
    if isinstance(value, list):
        return [opened(item, file_folder) for item in value]
    if not isinstance(value, dict):
        return value
    if not isinstance(value.get("$file"), str) or "media_type" not in value:
        return {key: opened(member, file_folder) for key, member in value.items()}
    path = Path(value["$file"])
    if not file_folder or not path.is_absolute() or not path.resolve().is_relative_to(file_folder):
        return {"$file": value["$file"], "media_type": value["media_type"]}
    demand(path.is_file(), f"`{path}` is not a regular file")
    return {"kept": path.name, "media_type": value["media_type"], "text": path.read_bytes().decode(errors="replace")}


def _with_paths(value: Any, scratch: Path) -> Any:
    if isinstance(value, ScratchPath):
        return str(scratch / value)
    if isinstance(value, list):
        return [_with_paths(item, scratch) for item in value]
    if isinstance(value, dict):
        return {key: _with_paths(member, scratch) for key, member in value.items()}
    return value
