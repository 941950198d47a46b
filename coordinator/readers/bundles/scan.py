"""Walks a bundle and sorts its files by what reads them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.readers.bundles.airflowignore import IGNORE_FILE, IgnoreRules
from coordinator.readers.bundles.archives import python_members
from coordinator.readers.files import read_text, too_long

MANIFEST_NAMES = ("handler-host.yaml", "handler-host.yml")
CONTRACT_NAMES = ("handler-contract.json", "handler-contract.python.json")
"""The second is for a Python host that shares its folder with a host in another language."""
_SUFFIXES = (".py", ".yaml", ".yml", ".zip", *CONTRACT_NAMES)
_NEVER_ENTERED = frozenset({".git", "__pycache__", "node_modules", ".coordinator", ".ipynb_checkpoints"})


@dataclass
class Contents:
    python: list[Path] = field(default_factory=list)
    packed: list[Path] = field(default_factory=list)
    """Python files in the folders of zip files, which only other files import."""
    yaml: list[Path] = field(default_factory=list)
    manifests: list[Path] = field(default_factory=list)
    contracts: list[Path] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def is_never_entered(folder: Path) -> bool:
    is_environment = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")  # noqa: PTH110 (never raises)
    return folder.name in _NEVER_ENTERED or is_environment


def scan(root: Path, ignore_syntax: str, limits: Limits) -> Contents:
    """Every file under `root` that is not ignored, in a stable order. Links are followed, each folder once."""
    contents = Contents()
    seen: dict[Path, Path] = {}
    folders = [(root, IgnoreRules(root, ignore_syntax))]
    linked: list[tuple[Path, IgnoreRules]] = []
    while folders or linked:
        # Links go last, so that a folder reached twice is known by its real name.
        folder, rules = folders.pop() if folders else linked.pop()
        if (first := seen.setdefault(folder.resolve(), folder)) != folder:
            message = f"`{folder}` leads to the same folder as `{first}` and is skipped"
            hint = f"Airflow refuses such a bundle: remove the link, or list it in `{IGNORE_FILE}`"
            contents.diagnostics.append(Diagnostic(Code.SKIPPED_FOLDER, message, Location(str(folder)), hint))
            continue
        try:
            rules, children = _read_folder(folder, rules, limits, contents)
        except OSError as error:
            message = f"cannot read `{folder}`: {error.strerror}"
            contents.diagnostics.append(Diagnostic(Code.UNREADABLE_FILE, message, Location(str(folder))))
        except DiagnosticError as error:
            # Without its rules, the folder may hold scripts that must never be imported.
            contents.diagnostics.append(error.diagnostic)
        else:
            for child in reversed(children):
                (linked if child.is_symlink() else folders).append((child, rules))
    return contents


def _read_folder(
    folder: Path, rules: IgnoreRules, limits: Limits, contents: Contents
) -> tuple[IgnoreRules, list[Path]]:
    if (ignore_file := folder / IGNORE_FILE).is_file():
        rules, warnings = rules.extended(ignore_file, read_text(ignore_file, limits))
        contents.diagnostics += warnings
    children = []
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    if any(entry.name == "..data" and entry.is_dir() for entry in entries):
        # Kubernetes mounts a ConfigMap as links into these folders, so each file would be found twice.
        entries = [entry for entry in entries if not (entry.name.startswith("..") and entry.is_dir())]
    for entry in entries:
        # A link may lead nowhere, or to itself.
        is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
        # macOS writes a binary `._name` beside each file that it copies to a foreign disk or an archive.
        if not is_folder and (not entry.name.lower().endswith(_SUFFIXES) or entry.name.startswith("._")):
            continue
        path = folder / entry.name
        if rules.ignores(path, is_folder=is_folder):
            continue
        if is_folder and not is_never_entered(path):
            children.append(path)
        elif path.is_file() if entry.is_symlink() else entry.is_file():
            try:
                _add_file(path, entry, limits, contents)
            except DiagnosticError as error:
                contents.diagnostics.append(error.diagnostic)
    return rules, children


def _add_file(path: Path, entry: os.DirEntry[str], limits: Limits, contents: Contents) -> None:
    name = entry.name
    if name in MANIFEST_NAMES:
        contents.manifests.append(path)
    elif name in CONTRACT_NAMES:
        contents.contracts.append(path)
    elif name.endswith(".py"):
        if entry.stat().st_size > limits.max_file_bytes:
            raise too_long(path, limits)
        contents.python.append(path)
    elif name.lower().endswith((".yaml", ".yml")):
        contents.yaml.append(path)
    elif name.endswith(".zip"):
        top, nested = python_members(path, limits)
        contents.python += top
        contents.packed += nested
