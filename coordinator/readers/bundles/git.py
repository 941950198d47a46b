"""Checks out git bundles. Each commit gets a folder of its own, so a fetch never changes a run in progress."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from coordinator.model.connection import Connection
from coordinator.readers.config.bundle_list import Git
from coordinator.readers.config.environment import find_connection
from coordinator.readers.config.git_connection import git_environment

_FETCH_TIMEOUT = 600


def check_out(git: Git, cache: Path, commit: str | None, variables: Mapping[str, str]) -> tuple[Path, str]:
    """The bundle's folder and its commit. Raises OSError or ValueError with a message fit to show."""
    connection = find_connection(git.conn_id, variables)
    url = _url(git, connection)
    folder = cache / hashlib.sha256(url.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    repository = folder / "repository"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if commit is None or not (folder / commit).is_dir():
            _git(repository, "init", "--bare", "--quiet")
            # The URL is never saved as a remote, because it may hold a token.
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            with git_environment(connection) as environment:
                _git(repository, "fetch", "--quiet", "--prune", "--", url, *refs, **environment)
            commit = _resolve(repository, commit or git.tracking_ref)
        if not (tree := folder / commit).is_dir():
            shutil.rmtree(partial := folder / "partial", ignore_errors=True)
            partial.mkdir()
            (repository / "index").unlink(missing_ok=True)
            _git(repository, f"--work-tree={partial}", "read-tree", "--reset", "-u", commit)
            partial.rename(tree)
    path = tree / (git.subdir or "").strip("/")
    if not path.resolve().is_relative_to(tree.resolve()) or not path.is_dir():
        raise ValueError(f"the repository has no folder `{git.subdir}` at `{git.tracking_ref}`")
    return path, commit


def tracked_files(folder: Path) -> list[Path]:
    """It has none if it is in no repository."""
    try:
        return [folder / name for name in _run("-C", str(folder), "ls-files", "-z").split("\0") if name]
    except ValueError:
        return []


def files_at(folder: Path, ref: str, names: Collection[str]) -> dict[Path, bytes]:
    """The files with these names under a folder of a working copy, as they were at `ref`. Raises ValueError."""
    there = ("-C", str(folder))
    commit = _run(*there, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    listed = _run(*there, "ls-tree", "-r", "-z", "--name-only", commit, ".").split("\0")
    paths = [path for path in listed if path.rpartition("/")[2] in names]
    return {folder / path: _run(*there, "cat-file", "blob", f"{commit}:./{path}").encode() for path in paths}


def _resolve(repository: Path, ref: str) -> str:
    try:
        return _git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except ValueError:
        raise ValueError(f"the repository has no branch, tag or commit `{ref}`") from None


def _url(git: Git, connection: Connection | None) -> str:
    if not (url := git.repo_url or (connection and connection.host)):
        raise ValueError(f"it needs a `repo_url`, or a host in the connection `{git.conn_id}`")
    return str(Path(url).resolve()) if os.path.isdir(url) else url  # noqa: PTH112 (never raises)


def _git(repository: Path, *arguments: str, **environment: str) -> str:
    return _run(f"--git-dir={repository}", *arguments, **environment)


def _run(*arguments: str, **environment: str) -> str:
    # A pre-commit hook is given these, and they would point git at the user's own checkout.
    inherited = {k: v for k, v in os.environ.items() if k not in ("GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_DIR")}
    try:
        result = subprocess.run(
            ["git", *arguments],
            env={**inherited, "GIT_TERMINAL_PROMPT": "0", **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_FETCH_TIMEOUT,
            check=False,
        )
    except FileNotFoundError:
        raise ValueError("`git` is not on PATH") from None
    except subprocess.TimeoutExpired:
        raise ValueError(f"git gave no answer in {_FETCH_TIMEOUT} s") from None
    if result.returncode:
        raise ValueError(re.sub(r"//[^/@\s]+@", "//***@", result.stderr.strip()))
    return result.stdout.strip()
