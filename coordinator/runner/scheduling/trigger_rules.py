"""Airflow's trigger rules and retry delays, as pure functions."""

import math
import random
from dataclasses import dataclass

from coordinator.model.dag import Retries
from coordinator.model.run import FINAL, State

_LONGEST_DELAY = 24 * 60 * 60


@dataclass(slots=True)
class Tally:
    """How many of the instances upstream of a task are in each state."""

    pending: int = 0
    success: int = 0
    skipped: int = 0
    failed: int = 0
    upstream_failed: int = 0

    def count(self, state: State | None) -> int:
        """Add an instance, and return how many like it there now are."""
        name = state.value if state and state in FINAL else "pending"
        total: int = getattr(self, name) + 1
        setattr(self, name, total)
        return total

    def add(self, other: "Tally") -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def failures(self) -> int:
        return self.failed + self.upstream_failed

    @property
    def finished(self) -> int:
        return self.success + self.skipped + self.failures


def decide(rule: str, upstream: Tally, setups: Tally) -> State | None:
    """`QUEUED` to run the task, a final state to give it without running, or None to wait.

    `setups` counts those of the upstream instances that are setup tasks.
    """
    if rule == "always" or not (upstream.finished or upstream.pending):
        return State.QUEUED
    early = _whatever_is_pending(rule, upstream)
    return early if early or upstream.pending else _when_all_done(rule, upstream, setups)


def _whatever_is_pending(rule: str, upstream: Tally) -> State | None:
    match rule:
        case "all_success" | "none_failed" | "none_failed_min_one_success" if upstream.failures:
            return State.UPSTREAM_FAILED
        case "all_success" | "none_skipped" | "all_done_min_one_success" if upstream.skipped:
            return State.SKIPPED
        case "all_failed" if upstream.success or upstream.skipped:
            return State.SKIPPED
        case "all_skipped" if upstream.success or upstream.failures:
            return State.SKIPPED
        case "one_success" | "one_done" if upstream.success:
            return State.QUEUED
        case "one_done" if upstream.failed:
            return State.QUEUED
        case "one_failed" if upstream.failures:
            return State.QUEUED
    return None


def _when_all_done(rule: str, upstream: Tally, setups: Tally) -> State:
    match rule:
        case "one_failed" | "one_done":
            return State.SKIPPED
        case "one_success" | "none_failed_min_one_success" | "all_done_min_one_success" if not upstream.success:
            return State.UPSTREAM_FAILED if upstream.failures else State.SKIPPED
        case "all_done_setup_success" if setups.finished and not setups.success:
            return State.UPSTREAM_FAILED if setups.failures else State.SKIPPED
    return State.QUEUED


def retry_delay(retries: Retries, try_number: int) -> float:
    """Seconds to wait after a failed try. With back-off, Airflow waits from once to twice the grown delay."""
    if retries.backoff in (0, 1):
        return retries.delay
    growth = math.exp(min((try_number - 1) * math.log(retries.backoff), 50))
    least = max(math.ceil(round(retries.delay * growth, 6)), 1)
    return min(least + random.randrange(least), retries.max_delay or _LONGEST_DELAY, _LONGEST_DELAY)
