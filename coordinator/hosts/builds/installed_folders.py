"""Keeps Airflow out of the folders that builds install packages into.

Airflow follows every link in a bundle, and its Dag processor stops when it reaches a folder twice. npm and pnpm put
such links in `node_modules`, and a virtual environment has `lib64 -> lib`.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from coordinator.readers.bundles.airflowignore import IGNORE_FILE
from coordinator.readers.bundles.source_index import is_never_entered

# The plain `*` is not a regexp, and Airflow would warn of it at every scan.
_IGNORE_EVERYTHING = """\
# Written by Task Coordinator. As globs and as regexps, these two lines match every name.
.*
[!.]*
"""
_NOT_INSTALLED = frozenset({".git", "__pycache__", ".coordinator", ".ipynb_checkpoints"})


def hide_installed_folders(host_folder: Path) -> None:
    """Call it before a build and after it, even a failed one. It writes only inside those folders."""
    if (host_folder / "package.json").exists():
        # Made ahead of npm, because Airflow may scan the bundle while the build runs.
        with contextlib.suppress(FileExistsError):
            (host_folder / "node_modules").mkdir()
    for folder in installed_folders(host_folder):
        hide_from_airflow(folder)


def installed_folders(host_folder: Path) -> Iterator[Path]:
    for parent, names, _ in os.walk(host_folder):
        skipped = {name for name in names if is_never_entered(Path(parent, name))}
        names[:] = [name for name in names if name not in skipped]
        yield from (Path(parent, name) for name in skipped - _NOT_INSTALLED)


def hide_from_airflow(folder: Path) -> None:
    with contextlib.suppress(FileExistsError), (folder / IGNORE_FILE).open("x") as file:
        file.write(_IGNORE_EVERYTHING)
