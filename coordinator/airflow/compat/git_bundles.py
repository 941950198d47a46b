"""Fetches one of Airflow's versioned bundles without disturbing Airflow's own use of it."""

import subprocess
from typing import Any


class RemoteError(Exception):
    """The repository could not be reached."""


def initialize(bundle: Any) -> None:
    """Bring the bundle to this node's disk. A git bundle contacts its remote at most once."""
    if all(hasattr(bundle, name) for name in ("bare_repo_path", "repo_path", "_fetch_bare_repo", "_has_version")):
        _adapt(bundle)
    bundle.initialize()


def count_commits(bundle: Any, older: str, newer: str) -> int | None:
    """Those that the newer has and the older lacks. None if this node's copy cannot tell."""
    count = _ask_git(bundle, "rev-list", "--count", f"{older}..{newer}", "--")
    return int(count) if count else None


def resolve(bundle: Any, name: str) -> str | None:
    """The version that a name stands for. A bundle of another kind has only one name for each."""
    if not hasattr(bundle, "bare_repo_path"):
        return name
    return _ask_git(bundle, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")


def _ask_git(bundle: Any, *arguments: str) -> str | None:
    if not hasattr(bundle, "bare_repo_path"):
        return None
    command = ["git", f"--git-dir={bundle.bare_repo_path}", *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return done.stdout.strip() if done.returncode == 0 else None


def _adapt(bundle: Any) -> None:
    if not bundle.version:
        # The Dag processor parses in Airflow's own checkout, and must find there the commit that it last asked for.
        bundle.repo_path = bundle.base_dir / "coordinator_tracking_repo"
    fetch = bundle._fetch_bare_repo
    # A repository that is about to be cloned will be up to date.
    is_current = not bundle.bare_repo_path.exists()

    def fetch_once() -> None:
        nonlocal is_current
        if is_current or (bundle.version and bundle._has_version(bundle.bare_repo, bundle.version)):
            return
        try:
            fetch()
        except Exception as error:
            # On git's own error, Airflow deletes the node's copy of the repository, and so every commit in it.
            raise RemoteError(str(error)) from None
        is_current = True

    bundle._fetch_bare_repo = fetch_once
