"""The part of `coordinator releases` that needs Airflow. It is a program, since the commands do not import Airflow.

Its standard input is a `ReleaseRequest`, and it writes a `ReleaseReport` to the descriptor that is its argument.
"""

import contextlib
import os
import sys
import tempfile
import time

import msgspec
from airflow.sdk.exceptions import AirflowException

from coordinator.airflow.compat import core
from coordinator.airflow.plugin.releases.commits import Commits, FetchError
from coordinator.airflow.plugin.releases.promotion import SILENCE_SECONDS, Standing, commits_behind
from coordinator.airflow.plugin.releases.store import Releases, ReleaseStore, StoreError
from coordinator.airflow.plugin.settings import Deployment, client
from coordinator.hosts.daemon.client import Discarded, NoAnswer
from coordinator.hosts.daemon.framing import short
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.releases import BundleRelease, DagBehind, HeldBack, ReleaseReport, ReleaseRequest
from coordinator.model.wording import did_you_mean, listed

_SHORTEST_PREFIX = 4


def answer(request: ReleaseRequest) -> ReleaseReport:
    try:
        deployment = Deployment()
        routed = sorted({route.bundle for route in deployment.routes.values() if route.bundle})
        if request.bundle and request.bundle not in routed:
            hint = did_you_mean(request.bundle, routed) or (f"there are {listed(routed)}" if routed else None)
            raise DiagnosticError(Code.UNKNOWN_BUNDLE, f"no queue is routed to a bundle `{request.bundle}`", hint=hint)
        shown = []
        for name in [request.bundle] if request.bundle else routed:
            commits, store = Commits(name, deployment, lambda _: None), ReleaseStore(name)
            if not commits.has_versions:
                if request.bundle:
                    raise DiagnosticError(Code.USAGE, f"the bundle `{name}` has no commits, and so no releases")
                continue
            if request.pin:
                store.pin(_pinned_to(request.pin, commits, store))
            elif request.unpin:
                store.unpin()
            shown.append(_show(commits, store, fetches=not (request.pin or request.unpin)))
        return ReleaseReport(shown)
    except DiagnosticError as error:
        return ReleaseReport([], error.diagnostic)
    except StoreError as error:
        hint = "run this where `airflow variables list` works, such as on the scheduler"
        return ReleaseReport([], Diagnostic(Code.INVALID_CONFIG, str(error), hint=hint))
    except (AirflowException, NoAnswer, Discarded) as error:
        return ReleaseReport([], Diagnostic(Code.UNAVAILABLE_BUNDLE, str(error)))


def _pinned_to(name: str, commits: Commits, store: ReleaseStore) -> Releases:
    """An earlier release needs neither git nor a build, so that one can roll back during an outage."""
    histories = [store.releases()]
    with contextlib.suppress(StoreError):
        histories.insert(0, store.pinned())
    known = [releases for releases in histories if releases]
    released = {each.commit for releases in known for each in (releases.current, *releases.earlier)}
    matches = [commit for commit in released if len(name) >= _SHORTEST_PREFIX and commit.startswith(name)]
    if len(matches) != 1:
        commits.newest()
    if not (commit := matches[0] if len(matches) == 1 else commits.full_name(name)):
        raise DiagnosticError(Code.USAGE, f"`{name}` names no commit of the bundle `{commits.name}`, or several")
    if earlier := next(filter(None, (releases.back_to(commit) for releases in known)), None):
        return earlier
    loaded = commits.load(commit, starts_all=True)
    if loaded.release.is_broken(known[0].current if known else None):
        message = f"commit {short(commit)} of `{commits.name}` was not pinned, since it cannot be built or loaded here"
        raise DiagnosticError(Code.BUILD_FAILED, f"{message}\n\n{loaded.errors}")
    return Releases(loaded.release)


def _show(commits: Commits, store: ReleaseStore, *, fetches: bool) -> BundleRelease:
    pinned = store.pinned()
    releases = pinned or store.releases()
    newest, held = None, None
    try:
        newest = commits.newest() if fetches else None
    except FetchError as error:
        held = HeldBack("unfetched", str(error))
    if newest and not (releases and releases.commit == newest):
        held = HeldBack("pinned") if pinned else _why_held(newest, commits, store)
    # The record of a Dag that was deleted is left behind at an earlier release.
    behind = [dag for dag in store.dags() if releases and dag.commit != dag.release == releases.commit]
    return BundleRelease(
        commits.name,
        releases.commit if releases else None,
        releases.current.loaded_at if releases else None,
        pinned is not None,
        [each.commit for each in releases.earlier] if releases else [],
        newest,
        commits_behind(commits, Standing(releases, newest)) if releases and newest else None,
        held,
        [DagBehind(dag.dag_id, dag.commit, dag.misfit) for dag in behind],
    )


def _why_held(newest: str, commits: Commits, store: ReleaseStore) -> HeldBack:
    hold = store.hold(newest)
    if hold and (hold.state == "broken" or time.time() - hold.noted_at < SILENCE_SECONDS):
        return HeldBack(hold.state, hold.errors)
    following = commits.following()
    if following and following.newest == newest and following.state != "ready":
        return HeldBack(following.state, following.reason or "")
    return HeldBack("waiting")


def main() -> None:
    storage = core.get_bundle_storage_root_path()
    with tempfile.TemporaryDirectory(prefix="coordinator-") as scratch:
        # What another user, such as root, left among Airflow's copies of the bundles would stop Airflow's own fetches.
        if not (storage.is_dir() and storage.stat().st_uid == os.geteuid()):
            os.environ["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH"] = scratch
            os.environ["AIRFLOW__COORDINATOR__ENVIRONMENTS_FOLDER"] = f"{scratch}/_environments"
            os.environ["AIRFLOW__COORDINATOR__SOCKET"] = f"{scratch}/absent.sock"
        report = answer(msgspec.json.decode(sys.stdin.buffer.read(), type=ReleaseRequest))
        client.close()
    with os.fdopen(int(sys.argv[1]), "wb") as out:
        out.write(msgspec.json.encode(report))


if __name__ == "__main__":
    main()
