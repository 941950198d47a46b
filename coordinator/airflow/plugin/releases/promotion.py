"""Makes the newest commit of a bundle its release, once this node has built and loaded it.

Any task or parse may do so, and several at once. Each reads the release, then fetches, and writes only if neither has
changed by the end of its build. So what it writes is never older than what it replaces, whatever the nodes' clocks say.
"""

import contextlib
import math
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from airflow.sdk.exceptions import AirflowException

from coordinator.airflow.plugin import metrics
from coordinator.airflow.plugin.releases.commits import Commits, FetchError, Loaded, Superseded, TimeIsUp, retry_pause
from coordinator.airflow.plugin.releases.store import DagRelease, Hold, Releases, ReleaseStore
from coordinator.hosts.daemon.client import Discarded
from coordinator.hosts.daemon.framing import Following, Released, short
from coordinator.model.contract import HandlerId

_MOST_ATTEMPTS = 3
_PATIENCE_SECONDS = 25.0
"""Once a build has gone on for this long, new runs take the release and do not wait for it."""
SILENCE_SECONDS = 90.0
"""Whoever builds says so at each look for a push. One that has not for this long is taken for dead."""
_LONG_BUILD_SECONDS = 300.0


class Standing(NamedTuple):
    """Where a bundle stands. With no release yet, `newest` is known."""

    releases: Releases | None
    newest: str | None = None
    is_pinned: bool = False
    problem: str | None = None
    """Why the newest commit cannot be released: one line that does not vary, and then the details."""

    @property
    def commit(self) -> str:
        """The one that new runs use."""
        return self.releases.commit if self.releases else str(self.newest)

    @property
    def unreleased(self) -> str | None:
        """A newer commit that may yet become the release."""
        return None if self.is_pinned or self.newest == self.commit else self.newest

    def earlier(self, record: DagRelease | None, *, tries_all: bool = False) -> list[str]:
        """The releases that no parse has tried for a Dag, and then the one that it fitted. With no record, all."""
        earlier = [release.commit for release in self.releases.earlier] if self.releases else []
        if record:
            untried = earlier[: earlier.index(record.release)] if record.release in earlier else []
            earlier = [*(earlier if tries_all else untried), record.commit]
        return [commit for commit in dict.fromkeys(earlier) if commit != self.commit]


class _StillBuilding(Exception):
    pass


class Promotion:
    """For a task, which gives the ids that its handler may have, or else for a parse.

    A parse builds nothing that has a contract file, so it may leave the release to the next run. `insists` is for a
    task that needs the newest commit: it waits for a build that is going on, and tries a broken commit again.
    """

    def __init__(
        self, commits: Commits, store: ReleaseStore, wanted: Sequence[HandlerId] = (), *, insists: bool = False
    ) -> None:
        self._commits = commits
        self._store = store
        self._wanted = wanted
        self._for_parse = not wanted
        self._insists = insists
        self._has_discarded = False

    def settle(self, known_since: float = 0.0) -> Standing:
        """A look that `serve` took after that time spares a fetch. With no release to go on with, it may raise."""
        standing = self._settle(math.inf if self._insists else known_since)
        if standing.releases:
            broken = standing.newest if standing.problem else None
            self._commits.tell_serve(Released(self._commits.name, standing.commit, standing.is_pinned, broken))
            if standing.newest:
                metrics.report_distance(self._commits.name, commits_behind(self._commits, standing))
        return standing

    def _settle(self, known_since: float) -> Standing:
        attempts = 0
        while attempts < _MOST_ATTEMPTS:
            attempts += 1
            if pinned := self._store.pinned():
                return Standing(pinned, self._newest_while_pinned(), is_pinned=True)
            stored = self._store.releases()
            known = self._with_own_choice(stored)
            try:
                with self._commits.half_the_time() if known else contextlib.nullcontext():
                    standing = self._advance(known, known_since)
            except Superseded:
                continue
            except Discarded:
                # Each task that was cleared discards a broken commit once, so this ends.
                attempts -= 1
                continue
            if not self._store.pinned() and self._store.releases() == stored:
                if standing.releases and standing.releases != stored:
                    self._store.set_releases(standing.releases)
                return standing
        if pinned := self._store.pinned():
            return Standing(pinned, is_pinned=True)
        if releases := self._store.releases() or known:
            return Standing(releases)
        raise FetchError(
            f"the bundle `{self._commits.name}` has no release yet, and each build was overtaken by a push"
        )

    def _newest_while_pinned(self) -> str | None:
        """Only to tell how far behind the pin is, which is not worth a task's time."""
        if following := self._commits.following():
            return following.newest
        with contextlib.suppress(FetchError, TimeIsUp), self._commits.half_the_time():
            return self._commits.newest() if self._for_parse else None
        return None

    def _with_own_choice(self, stored: Releases | None) -> Releases | None:
        """After an upgrade, the first release is the latest good commit that any node had chosen for itself."""
        if stored and not stored.is_provisional:
            self._commits.forget_own_choice()
            return stored
        if not (own := self._commits.own_choice()) or own.lacks_a_host or (stored and stored.commit == own.commit):
            return stored
        if stored:
            is_later = self._commits.count_between(own.commit, stored.commit) == 0
            if own.is_broken(stored.current) if is_later else not stored.current.is_broken(own):
                return stored
        return Releases(own, is_provisional=True)

    def _advance(self, known: Releases | None, known_since: float) -> Standing:
        following = self._commits.following()
        seen = None
        if known and not known.is_provisional and following and following.looked_at >= known_since:
            # Only a fetch of our own can show that a commit which is ready is not older than the release.
            seen = following.newest if following.state != "ready" or following.newest == known.commit else None
        try:
            newest = seen or self._commits.newest()
        except (FetchError, TimeIsUp) as error:
            if not known:
                raise
            return self._unfetched(known, error)
        if known and newest == known.commit:
            return self._up_to_date(known)
        hold, following = self._store.hold(newest), following if following and following.newest == newest else None
        if known and (waiting := self._without_building(known, newest, hold, following, known_since)):
            return waiting
        return self._build(known, newest, hold, following)

    def _up_to_date(self, known: Releases) -> Standing:
        is_settled = known.is_provisional and not known.current.faults
        return Standing(Releases(known.current) if is_settled else known, known.commit)

    def _without_building(
        self, known: Releases, newest: str, hold: Hold | None, following: Following | None, known_since: float
    ) -> Standing | None:
        """What this node's `serve`, or another node, has found out about the newest commit, if that will do."""
        if following and following.state == "ready":
            return None
        if following and following.state == "broken":
            if not self._for_parse and following.build_seconds < _PATIENCE_SECONDS:
                # A task may fare better, since it can reach a build store whose connection is only in the database.
                following = None
            elif not (hold and hold.state == "broken" and self._is_current(hold)):
                hold = self._note(newest, "broken", following.build_seconds, following.reason or "")
        elif following and not self._insists and not known.is_provisional:
            if (seconds := time.time() - following.since) > _PATIENCE_SECONDS:
                hold = hold if hold and self._is_current(hold) else self._note_progress(newest, seconds, hold)
            elif self._for_parse or following.looked_at >= known_since:
                return self._unchanged(known, newest, hold)
        if not hold or not (following or self._is_current(hold)):
            return None
        if hold.state == "building":
            is_awaited = self._insists or (known.is_provisional and not self._for_parse)
        else:
            is_awaited = self._insists and hold.build_seconds < _LONG_BUILD_SECONDS
        return None if is_awaited else self._unchanged(known, newest, hold)

    def _is_current(self, hold: Hold) -> bool:
        if hold.by_parse and not self._for_parse:
            return False
        if hold.state == "broken":
            seconds = retry_pause(hold.build_seconds)
        else:
            seconds = _LONG_BUILD_SECONDS if hold.by_parse else SILENCE_SECONDS
        return abs(time.time() - hold.noted_at) < seconds

    def _build(self, known: Releases | None, newest: str, hold: Hold | None, following: Following | None) -> Standing:
        began = time.monotonic()

        def at_each_look() -> None:
            if self._store.pinned():
                raise Superseded
            if known and (seconds := time.monotonic() - began) > _PATIENCE_SECONDS:
                self._note_progress(newest, seconds, hold)
                if not self._insists and not known.is_provisional and self._commits.following():
                    raise _StillBuilding

        if following and following.state == "broken" and not self._has_discarded:
            self._has_discarded = True
            self._commits.discard(newest)
        starts_all = not self._for_parse or bool(following and following.state == "ready")
        try:
            loaded = self._commits.load_newest(newest, starts_all=starts_all, at_each_look=at_each_look)
        except (FetchError, TimeIsUp, _StillBuilding) as error:
            if not known:
                raise
            if isinstance(error, FetchError):
                return self._unfetched(known, error)
            self._note_progress(newest, time.monotonic() - began, hold)
            return self._unchanged(known, newest, hold)
        return self._judge(known, loaded, hold, time.monotonic() - began)

    def _judge(self, known: Releases | None, loaded: Loaded, hold: Hold | None, seconds: float) -> Standing:
        release, last = loaded.release, known.current if known else None
        # With no release to compare it with, an error that has cost this task its handler is the one sign there is.
        is_useless = (
            not known and release.faults and self._wanted and set(self._wanted).isdisjoint(release.handlers or ())
        )
        if release.is_broken(last) or is_useless:
            held = self._unchanged(known, release.commit, self._note(release.commit, "broken", seconds, loaded.errors))
            if is_useless:
                raise AirflowException(held.problem)
            return held
        # The Dag processor may lack a library that the workers have, and would record handlers as missing.
        if not loaded.description.is_loaded or (self._for_parse and release.has_new_faults(last)):
            return self._unchanged(known, release.commit, hold)
        with contextlib.suppress(TimeIsUp):
            if self._commits.has_moved_on_from(release.commit):
                raise Superseded
        releases = known.followed_by(release) if known else Releases(release, is_provisional=bool(release.faults))
        return Standing(releases, release.commit)

    def _unchanged(self, known: Releases | None, newest: str, hold: Hold | None) -> Standing:
        if not hold or hold.state != "broken":
            return Standing(known, newest)
        problem = f"commit {short(newest)} of the bundle `{self._commits.name}` cannot be built or loaded"
        return self._held(known, newest, problem, hold.errors)

    def _unfetched(self, known: Releases, error: Exception) -> Standing:
        return self._held(known, None, f"the bundle `{self._commits.name}` cannot be fetched", str(error))

    def _held(self, known: Releases | None, newest: str | None, problem: str, details: str) -> Standing:
        instead = f"so its release, {short(known.commit)}, is used" if known else "and it has no release yet"
        return Standing(known, newest, problem=f"{problem}, {instead}\n\n{details}".rstrip())

    def _note_progress(self, commit: str, seconds: float, hold: Hold | None) -> Hold:
        """A commit that is being tried again stays broken until it is known not to be."""
        if hold and hold.state == "broken":
            return self._note(commit, "broken", max(seconds, hold.build_seconds), hold.errors)
        return self._note(commit, "building", seconds)

    def _note(self, commit: str, state: Literal["building", "broken"], seconds: float, errors: str = "") -> Hold:
        hold = Hold(commit, state, time.time(), seconds, self._for_parse, errors)
        self._store.set_hold(hold)
        return hold


def commits_behind(commits: Commits, standing: Standing) -> int:
    """At least 1 if the two differ, as they may after a forced push with no commit between them."""
    if not standing.newest or standing.newest == standing.commit:
        return 0
    return commits.count_between(standing.commit, standing.newest) or 1
