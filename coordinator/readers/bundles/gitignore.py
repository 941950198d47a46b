"""Lists the files of a folder that would be committed. It needs no git, and no repository."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from pathspec import GitIgnoreSpec

from coordinator.readers.bundles.source_index import walk


class _IgnoreFile(msgspec.Struct, frozen=True):
    folder: Path
    spec: GitIgnoreSpec


def repository_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)  # noqa: PTH110 (never raises)


def unignored_files(root: Path, *, with_hidden: bool = False) -> Iterator[Path]:
    """Hidden files are left out too, unless they are asked for. `root` may itself be a file."""
    hidden = () if with_hidden else (".",)
    if os.path.isfile(root):  # noqa: PTH113 (never raises)
        yield root
    inherited = {root: _rules_above(root)}
    for folder, files, folders in walk(root):
        rules = [*inherited[folder], *_rules_in(folder)]
        folders[:] = [
            name for name in folders if not name.startswith(hidden) and not _ignores(rules, folder / name, "/")
        ]
        inherited |= {folder / name: rules for name in folders}
        yield from (
            folder / name for name in files if not name.startswith(hidden) and not _ignores(rules, folder / name)
        )


def _rules_above(root: Path) -> list[_IgnoreFile]:
    """Those that ignore `root` itself belong to some other repository, such as one in which a checkout is kept."""
    rules: list[_IgnoreFile] = []
    top = repository_of(root)
    for folder in root.parents:
        found = _rules_in(folder)
        if (top and not folder.is_relative_to(top)) or _ignores(found, root, "/"):
            break
        rules[:0] = found
    return rules


def _rules_in(folder: Path) -> list[_IgnoreFile]:
    try:
        lines = (folder / ".gitignore").read_text("utf-8-sig", errors="replace").splitlines()
        return [_IgnoreFile(folder, GitIgnoreSpec.from_lines(lines))]
    except (OSError, ValueError):
        return []


def _ignores(rules: list[_IgnoreFile], path: Path, suffix: str = "") -> bool:
    """The nearest file that has a matching line decides."""
    for rule in reversed(rules):
        verdict = rule.spec.check_file(path.relative_to(rule.folder).as_posix() + suffix).include
        if verdict is not None:
            return verdict
    return False
