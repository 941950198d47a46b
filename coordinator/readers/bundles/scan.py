"""Sorts the files of a bundle by what reads them."""

from dataclasses import dataclass, field
from pathlib import Path

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.readers.bundles.airflowignore import IGNORE_FILE, IgnoreRules
from coordinator.readers.bundles.archives import python_members
from coordinator.readers.bundles.source_index import Folder, walk
from coordinator.readers.files import read_text, too_long

MANIFEST_NAMES = ("handler-host.yaml", "handler-host.yml")
CONTRACT_NAMES = ("handler-contract.json", "handler-contract.python.json")
"""The second is for a Python host that shares its folder with a host in another language."""
_SUFFIXES = (".py", ".yaml", ".yml", ".zip", *CONTRACT_NAMES)


@dataclass
class Contents:
    python: list[Path] = field(default_factory=list)
    packed: list[Path] = field(default_factory=list)
    """Python files in the folders of zip files, which only other files import."""
    yaml: list[Path] = field(default_factory=list)
    manifests: list[Path] = field(default_factory=list)
    contracts: list[Path] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def scan(root: Path, ignore_syntax: str, limits: Limits) -> Contents:
    """Every file under `root` that is not ignored, in a stable order."""
    contents = Contents()

    def report_error(folder: Path, error: OSError) -> None:
        message = f"cannot read `{folder}`: {error.strerror}"
        contents.diagnostics.append(Diagnostic(Code.UNREADABLE_FILE, message, Location(str(folder))))

    def report_repeat(folder: Path, first: Path) -> None:
        message = f"`{folder}` leads to the same folder as `{first}` and is skipped"
        hint = f"Airflow refuses such a bundle: remove the link, or list it in `{IGNORE_FILE}`"
        contents.diagnostics.append(Diagnostic(Code.SKIPPED_FOLDER, message, Location(str(folder)), hint))

    inherited = {root: IgnoreRules(root, ignore_syntax)}
    for folder in walk(root, report_error, report_repeat):
        try:
            rules = _read_folder(folder, inherited.pop(folder.path), limits, contents)
        except OSError as error:
            report_error(folder.path, error)
            folder.folders.clear()
        except DiagnosticError as error:
            # Without its rules, the folder may hold scripts that must never be imported.
            contents.diagnostics.append(error.diagnostic)
            folder.folders.clear()
        else:
            folder.folders[:] = [
                name for name in folder.folders if not rules.ignores(folder.path / name, is_folder=True)
            ]
            inherited |= {folder.path / name: rules for name in folder.folders}
    return contents


def _read_folder(folder: Folder, rules: IgnoreRules, limits: Limits, contents: Contents) -> IgnoreRules:
    """Add its files to `contents`, and return the rules that hold within it."""
    if IGNORE_FILE in folder.files:
        rules, warnings = rules.extended(folder.path / IGNORE_FILE, read_text(folder.path / IGNORE_FILE, limits))
        contents.diagnostics += warnings
    for name in folder.files:
        # macOS writes a binary `._name` beside each file that it copies to a foreign disk or an archive.
        is_read = name.lower().endswith(_SUFFIXES) and not name.startswith("._")
        if is_read and not rules.ignores(path := folder.path / name, is_folder=False):
            try:
                _add_file(path, name, limits, contents)
            except DiagnosticError as error:
                contents.diagnostics.append(error.diagnostic)
    return rules


def _add_file(path: Path, name: str, limits: Limits, contents: Contents) -> None:
    if name in MANIFEST_NAMES:
        contents.manifests.append(path)
    elif name in CONTRACT_NAMES:
        contents.contracts.append(path)
    elif name.endswith(".py"):
        if path.stat().st_size > limits.max_file_bytes:
            raise too_long(path, limits)
        contents.python.append(path)
    elif name.lower().endswith((".yaml", ".yml")):
        contents.yaml.append(path)
    elif name.endswith(".zip"):
        top, nested = python_members(path, limits)
        contents.python += top
        contents.packed += nested
