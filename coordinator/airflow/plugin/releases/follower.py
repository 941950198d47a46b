"""Fetches and builds new commits for `coordinator serve`, which starts this program and does not import Airflow.

It may have no way to Airflow's Variables, so it releases nothing: it tells `serve` what it has found, and the node's
next task or parse acts on that. Each bundle has a process of its own, so that a slow remote or build delays no other.
All end with standard input.
"""

import contextlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from coordinator.airflow.plugin import metrics
from coordinator.airflow.plugin.releases.commits import Commits, Superseded, retry_pause
from coordinator.airflow.plugin.releases.store import Release
from coordinator.airflow.plugin.settings import Deployment
from coordinator.hosts.daemon.client import Discarded, Unreachable, ask_status, tell
from coordinator.hosts.daemon.framing import Following, short

_PAUSE_AFTER_FAILURE = 30.0
_SECONDS_BETWEEN_SURVEYS = 5.0


def main() -> None:
    """Its argument is the descriptor to which it writes lines for the log of `serve`."""
    report = os.fdopen(int(sys.argv[1]), "w", buffering=1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        deployment = Deployment()
        routed = {route.bundle for route in deployment.routes.values() if route.bundle}
    except Exception as error:
        print(f"warning: cannot follow any bundle: {error}", file=report)
        return
    metrics.start()
    followed: set[str] = set()
    while True:
        for name in (routed | _versioned_in_use(deployment)) - followed:
            followed.add(name)
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                threading.Thread(target=_exit_at_end, daemon=True).start()
                Follower(name, deployment, lambda line: print(line, file=report)).follow()
                os._exit(0)
        if select.select([sys.stdin], [], [], _SECONDS_BETWEEN_SURVEYS)[0]:
            return


def _versioned_in_use(deployment: Deployment) -> set[str]:
    """A Dag's own bundle is followed once a stub of it has run on this node."""
    with contextlib.suppress(Unreachable):
        return {bundle.name for bundle in ask_status(deployment.socket).bundles if bundle.version}
    return set()


def _exit_at_end() -> None:
    """With any git command that is running. `serve` gives the program a process group of its own."""
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)


class Follower:
    """Follows one bundle. While it cannot fetch, tasks do: they may have a connection that only the database holds."""

    def __init__(self, name: str, deployment: Deployment, say: Callable[[str], None]) -> None:
        self._name = name
        self._deployment = deployment
        self._say = say
        self._said = ""
        self._progress = Following(name, "unfetched", None, time.time(), time.time())
        self._last_ready: Release | None = None
        self._retry_at = 0.0

    def follow(self) -> None:
        pause = _PAUSE_AFTER_FAILURE
        while True:
            try:
                commits = Commits(self._name, self._deployment, lambda _: None)
                if not commits.has_versions:
                    return
                pause = commits.pause
                self._look(commits)
            except (Superseded, Discarded):
                self._say(f"the build of commit {short(str(self._progress.newest))} of `{self._name}` was cancelled")
                continue
            except Exception as error:
                self._report(replace(self._progress, state="unfetched", reason=str(error)))
            metrics.report_counts()
            time.sleep(pause)

    def _look(self, commits: Commits) -> None:
        began, newest = time.time(), commits.newest()
        state = self._progress.state if newest == self._progress.newest else None
        if state == "ready" or (state == "broken" and time.monotonic() < self._retry_at):
            self._report(replace(self._progress, looked_at=began))
            return
        if state == "broken":
            self._retry_at = time.monotonic() + retry_pause(self._progress.build_seconds)
            commits.discard(newest)
        else:
            self._report(replace(self._progress, state="building", newest=newest, reason=None))
        started = time.monotonic()
        loaded = commits.load_newest(newest, starts_all=True, at_each_look=lambda: self._report(self._progress))
        done = replace(self._progress, looked_at=began, build_seconds=time.monotonic() - started)
        if loaded.release.is_broken(self._last_ready):
            self._retry_at = time.monotonic() + retry_pause(done.build_seconds)
            self._report(replace(done, state="broken", reason=loaded.errors))
        else:
            self._last_ready = loaded.release
            self._report(replace(done, state="ready", reason=None))

    def _report(self, progress: Following) -> None:
        is_new = (progress.state, progress.newest) != (self._progress.state, self._progress.newest)
        self._progress = replace(progress, since=time.time() if is_new else progress.since, reported_at=time.time())
        tell(self._deployment.socket, self._progress)
        commit = f"commit {short(progress.newest or '')} of `{self._name}`"
        line = {
            "building": f"loading {commit}",
            "ready": f"{commit} is ready",
            "broken": f"warning: {commit} cannot be built or loaded",
            "unfetched": f"warning: cannot follow `{self._name}`",
        }[progress.state]
        if line != self._said:
            self._say(f"{line}:\n{progress.reason}" if progress.reason else line)
        self._said = line


if __name__ == "__main__":
    main()
