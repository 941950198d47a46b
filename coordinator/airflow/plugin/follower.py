"""Fetches and builds new commits for `coordinator serve`, which starts this program and does not import Airflow.

Each bundle has a process of its own, so that a slow remote or build delays no other. All end with standard input.
"""

import contextlib
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable

from coordinator.airflow.plugin.commits import Choice, Commits
from coordinator.airflow.plugin.settings import Deployment
from coordinator.hosts.daemon.client import Unreachable, ask_status, tell
from coordinator.hosts.daemon.framing import Released, short

_LONGEST_PAUSE = 30.0
_SECONDS_BETWEEN_SURVEYS = 5.0


def main() -> None:
    """Its argument is the descriptor to which it writes lines for the log of `serve`."""
    report = os.fdopen(int(sys.argv[1]), "w", buffering=1)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        deployment = Deployment()
        routed = {route.bundle for route in deployment.routes.values() if route.bundle}
    except Exception as error:
        print(f"cannot follow any bundle: {error}", file=report)
        return
    followed: set[str] = set()
    while True:
        for name in (routed | _versioned_in_use(deployment)) - followed:
            followed.add(name)
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                threading.Thread(target=_exit_at_end, daemon=True).start()
                _follow(name, deployment, lambda line: print(line, file=report), is_routed=name in routed)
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


def _follow(name: str, deployment: Deployment, say: Callable[[str], None], *, is_routed: bool) -> None:
    """While it cannot fetch, tasks do: they may have a connection that only Airflow's database holds."""
    said, loaded, pause = "", None, _LONGEST_PAUSE
    with contextlib.ExitStack() as following:
        while True:
            try:
                commits = Commits(name, deployment, lambda _: None)
                if not commits.has_versions:
                    return
                pause = max(min(commits.refresh_interval, _LONGEST_PAUSE), 1.0)
                # Airflow chooses the commit of a Dag's own bundle, so there is no falling back.
                choice = commits.look() if is_routed else Choice(commits.newest())
                if choice.version != loaded:
                    commits.load(choice.version)
                    tell(deployment.socket, Released(name, choice.version))
                if is_routed and loaded is None:
                    following.enter_context(commits.followed())
                loaded = choice.version
                news = choice.fallback or f"new runs use commit {short(choice.version)} of `{name}`"
            except Exception as error:
                following.close()
                loaded, news = None, f"cannot follow `{name}`: {error}"
            if news != said:
                say(news)
            said = news
            time.sleep(pause)


if __name__ == "__main__":
    main()
