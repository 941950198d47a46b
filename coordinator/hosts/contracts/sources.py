"""Works out which files a host is made from, in a way that gives the same answer in every clone."""

import os
from collections.abc import Iterable
from pathlib import Path

from coordinator.hosts.builds.folder import build_outputs
from coordinator.hosts.builds.sources import file_hashes, is_aside
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.readers.bundles.gitignore import unignored_files
from coordinator.readers.bundles.imports import is_library
from coordinator.readers.contract_file import ContractFile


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


def relative(file: str, folder: Path) -> str:
    """The path as a contract gives it, with nothing in it that belongs to this machine."""
    if Path(file).is_relative_to(folder) and not is_library(file.removeprefix(str(folder))):
        return Path(file).relative_to(folder).as_posix()
    if is_library(file):
        return file.rpartition("-packages/")[2]
    return os.path.relpath(os.path.realpath(file), folder.resolve())
