"""Sends metrics through Airflow's own, to wherever its `[metrics]` section says. None of this may fail a task."""

import contextlib
import re

from coordinator.airflow.compat import stats
from coordinator.hosts import counts


def start() -> None:
    """For a program of ours. Airflow does this for its own processes."""
    with contextlib.suppress(Exception):
        stats.initialize()


def count(event: str, **tags: str) -> None:
    with contextlib.suppress(Exception):
        stats.increase(f"coordinator.{event}", 1, tags)


def report_counts() -> None:
    """What servers have told this process about their hosts and builds."""
    for event, number in counts.take().items():
        with contextlib.suppress(Exception):
            stats.increase(f"coordinator.{event}", number, {})


def report_distance(bundle: str, commits: int) -> None:
    """The bundle is in the name, since plain StatsD has no tags and a gauge cannot be summed."""
    with contextlib.suppress(Exception):
        stats.gauge(f"coordinator.commits_behind.{re.sub(r'[^A-Za-z0-9_-]', '_', bundle)}", commits)
