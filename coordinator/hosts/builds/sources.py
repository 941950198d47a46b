"""The files that a build is made from, and their digest, which is the same in every clone."""

import contextlib
import functools
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coordinator.readers.bundles.gitignore import unignored_files
from coordinator.readers.bundles.scan import CONTRACT_NAMES
from coordinator.readers.bundles.source_index import version_of
from coordinator.readers.files import DISK
from coordinator.readers.host_manifest import Manifest
from coordinator.readers.yaml_dags.dag import SCHEMA_PREFIX

_HEAD_BYTES = 1 << 16
_DOCUMENT = re.compile(
    r"(.*/)?((readme|changelog|changes|history|contributing|license|notice)([._-][^/]*)?|docs?/.*)\.md", re.IGNORECASE
)
_OF_OTHER_TOOLS = re.compile(
    r"\.(git[^/]*|airflowignore|dockerignore|editorconfig|pre-commit-config\.yaml|idea|vscode|coverage|[a-z]+_cache"
    r"|DS_Store|handler-.*|_.*|#.*|.+\.sw[a-px])|.+~|#.+#"
)
"""The names of files and folders that belong to git, to editors and to us."""


def is_aside(file: Path) -> bool:
    """Whether it is a contract, a document or a YAML Dag, none of which shapes a host's handlers."""
    if file.suffix.lower() in (".yaml", ".yml") and file.is_file():
        with contextlib.suppress(OSError):
            return SCHEMA_PREFIX.encode() in DISK.read(file, _HEAD_BYTES)
    return file.name in CONTRACT_NAMES or file.suffix == ".md" or file.name.endswith("~")


def committed_files(roots: Iterable[Path], folder: Path) -> dict[str, bool]:
    """Each file under `roots` that a clone would have, by its path from `folder`, and whether a build may read it.

    A build has more sources than a contract: `.npmrc` or an embedded `prompt.md` changes what it makes.
    """
    files: dict[str, bool] = {}
    for root in roots:
        for file in unignored_files(root, with_hidden=True):
            if file == root or file.name != ".env":
                name = os.path.relpath(file, folder)
                files[name] = files.get(name) or file == root or may_be_read(file, root)
    return files


def may_be_read(file: Path, root: Path) -> bool:
    path = file.relative_to(root)
    if any(map(_OF_OTHER_TOOLS.fullmatch, path.parts)):
        return False
    return not _DOCUMENT.fullmatch(path.as_posix()) if file.suffix == ".md" else not is_aside(file)


def source_roots(manifest: Manifest) -> tuple[Path, ...]:
    folder = manifest.folder.resolve()
    return folder, folder / manifest.path.name, *manifest.sources


def file_hashes(files: Iterable[str], folder: Path) -> Iterator[str]:
    """Empty for a file that cannot be read."""
    for file in files:
        path = folder / file
        yield _hash(path, version_of(str(path)))


def hashes_by_name(files: Iterable[str], folder: Path) -> dict[str, str]:
    names = sorted(files)
    return dict(zip(names, file_hashes(names, folder), strict=True))


def digest_of(hashes: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


@functools.lru_cache(maxsize=1 << 16)
def _hash(path: Path, version: str) -> str:
    """Line ends do not count, because git may change them in a checkout."""
    try:
        if path.exists() and not path.is_file():
            return ""
        return hashlib.sha256(DISK.read(path).replace(b"\r\n", b"\n")).hexdigest()
    except (OSError, ValueError):
        return ""
