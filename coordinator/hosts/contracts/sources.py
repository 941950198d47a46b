"""Works out which files a host is made from, in a way that gives the same answer in every clone."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from coordinator.hosts.local.build import build_outputs
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.readers.bundles.gitignore import unignored_files
from coordinator.readers.bundles.imports import is_library
from coordinator.readers.bundles.scan import CONTRACT_NAMES
from coordinator.readers.bundles.snapshot import file_stamp
from coordinator.readers.contract_file import ContractFile
from coordinator.readers.files import DISK
from coordinator.readers.yaml_dags.dag import SCHEMA_PREFIX

_HEAD_BYTES = 1 << 16


def handler_files(spec: PythonHostSpec, packed: Iterable[Path]) -> list[Path]:
    """Those of its files that may register a handler."""
    discovery = spec.discovery(packed)
    return [file for file in spec.files if discovery.may_register(str(file))]


def evident_sources(spec: HostSpec, packed: Iterable[Path]) -> set[str]:
    """Those that can be told without starting the host. A build's outputs may be among them."""
    folders = list(spec.manifest.sources) if spec.manifest else []
    files = [spec.manifest.path] if spec.manifest else []
    if isinstance(spec, PythonHostSpec):
        files += handler_files(spec, packed)
    else:
        folders.append(spec.folder)
    files += (file for folder in folders for file in unignored_files(folder) if not is_aside(file))
    return {relative(str(file), spec.folder) for file in files}


def is_aside(file: Path) -> bool:
    """Whether it is a contract, a document or a YAML Dag, none of which a host is made from."""
    if file.suffix.lower() in (".yaml", ".yml") and file.is_file():
        with contextlib.suppress(OSError):
            return SCHEMA_PREFIX.encode() in DISK.read(file, _HEAD_BYTES)
    return file.name in CONTRACT_NAMES or file.suffix == ".md" or file.name.endswith("~")


def why_stale(contract: ContractFile, spec: HostSpec, packed: Iterable[Path]) -> str | None:
    known = {*contract.sources.files, *contract.sources.outputs}
    if spec.manifest:
        known |= build_outputs(spec.manifest)
    if added := evident_sources(spec, packed) - known:
        return f"`{min(added)}` has been added"
    hashes = dict(zip(contract.sources.files, file_hashes(contract.sources.files, spec.folder), strict=True))
    if contract.digest == contract.digest_with(hashes.values()):
        return None
    gone = [file for file, content in hashes.items() if not content]
    return f"`{gone[0]}` is not there" if gone else "it or the host's sources have been edited"


def file_hashes(files: Iterable[str], folder: Path) -> Iterator[str]:
    """Empty for a file that cannot be read."""
    for file in files:
        path = folder / file
        yield _hash(path, file_stamp(str(path)))


def relative(file: str, folder: Path) -> str:
    """The path as a contract gives it, with nothing in it that belongs to this machine."""
    if Path(file).is_relative_to(folder) and not is_library(file.removeprefix(str(folder))):
        return Path(file).relative_to(folder).as_posix()
    if is_library(file):
        return file.rpartition("-packages/")[2]
    return os.path.relpath(os.path.realpath(file), folder.resolve())


@functools.lru_cache(maxsize=1 << 16)
def _hash(path: Path, stamp: tuple[int, ...]) -> str:
    """Line ends do not count, because git may change them in a checkout."""
    try:
        if path.exists() and not path.is_file():
            return ""
        return hashlib.sha256(DISK.read(path).replace(b"\r\n", b"\n")).hexdigest()
    except (OSError, ValueError):
        return ""
