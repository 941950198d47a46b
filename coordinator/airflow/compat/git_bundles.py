"""Fetches one of Airflow's versioned bundles without disturbing Airflow's own use of it."""

from typing import Any


class RemoteError(Exception):
    """The repository could not be reached."""


def initialize(bundle: Any) -> None:
    """Bring the bundle to this node's disk. A git bundle contacts its remote at most once."""
    if all(hasattr(bundle, name) for name in ("bare_repo_path", "repo_path", "_fetch_bare_repo", "_has_version")):
        _adapt(bundle)
    bundle.initialize()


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
