"""Chooses the commit of each handler bundle for one Dag: the release, or else the last one that the Dag fitted."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from coordinator.airflow.plugin.releases.commits import Commits, FetchError, TimeIsUp
from coordinator.airflow.plugin.releases.promotion import Standing
from coordinator.airflow.plugin.releases.store import LONGEST_TEXT
from coordinator.airflow.plugin.stub_checks import Findings, Offer
from coordinator.hosts.daemon.client import Discarded, NoAnswer
from coordinator.readers.config.environment import masker_for
from coordinator.render.diagnostics import Renderer

_MOST_COMBINATIONS = 50


class Offers:
    """What the commits of one bundle offer. Each is loaded when it is first asked for."""

    def __init__(self, commits: Commits, standing: Standing) -> None:
        self.standing = standing
        self.at = functools.cache(self._load)
        self._commits = commits

    def _load(self, version: str) -> Offer:
        try:
            described, release, _ = self._commits.load(version, starts_all=False)
        except TimeIsUp:
            return Offer.late(self._commits.name, version)
        except (FetchError, Discarded, NoAnswer) as error:
            return Offer.failed(self._commits.name, str(error), version)
        releases = self.standing.releases
        known = (releases.back_to(version) or releases).current if releases else None
        return Offer(described.contract, described.skipped_files_note, version, not release.has_new_faults(known))


class Choices(NamedTuple):
    """The commits of one bundle that a Dag may use besides the release."""

    offers: Offers
    earlier: Sequence[str]
    """The releases to fall back on, the latest first."""
    is_edited: bool
    """False if the Dag is known to have loaded as it is, so that a misfit can only be the handlers' doing."""
    unreleased: str | None = None
    """A newer commit, which a Dag may need because the two were pushed together."""


class Fit(NamedTuple):
    offers: dict[str, Offer]
    """By bundle, those of the commits that were chosen."""
    findings: Findings
    misfit: str
    """What would be wrong with the Dag on the releases."""
    is_certain: bool
    """False if a commit that could not be loaded here might have changed the choice."""


def best_fit(choices: Mapping[str, Choices], check: Callable[[Mapping[str, Offer]], Findings]) -> Fit:
    """The first commits with which the Dag has no error and lacks the fewest handlers, or else the releases.

    The bundles are chosen together, since a stub of one may feed a stub of another.
    """
    released = {name: each.offers.at(each.offers.standing.commit) for name, each in choices.items()}
    on_release = check(released)
    whole = {name for name, offer in released.items() if offer.is_whole}
    is_certain = len(whole) == len(choices)

    def badness(findings: Findings) -> tuple[bool, int]:
        """What this node cannot load, another may. That is no reason to run older code."""
        return bool(findings.errors), sum(name in whole for name in findings.unresolved.values())

    def is_allowed(name: str, offer: Offer, findings: Findings) -> bool:
        """A mistake must not pass because a commit lacks the handler that would have shown it."""
        if offer.version == choices[name].unreleased:
            is_excused = offer.is_late and not choices[name].offers.standing.problem
        else:
            is_excused = not choices[name].is_edited
        return is_excused or all(t in on_release.unresolved for t, of in findings.unresolved.items() if of == name)

    def commits(each: Choices) -> list[str]:
        """One that is not released may take long to build, so it is asked only if the Dag may be waiting for it."""
        unreleased = [each.unreleased] if each.unreleased and (each.is_edited or on_release.errors) else []
        return [each.offers.standing.commit, *each.earlier, *unreleased]

    chosen, best = released, on_release
    for combination in itertools.islice(itertools.product(*map(commits, choices.values())), 1, _MOST_COMBINATIONS):
        if badness(best) == (False, 0):
            break
        offers = {name: choices[name].offers.at(commit) for name, commit in zip(choices, combination, strict=True)}
        is_certain &= all(offer.is_whole or offer.version == choices[n].unreleased for n, offer in offers.items())
        findings = check(offers)
        is_better = not findings.errors and badness(findings) < badness(best)
        if is_better and all(is_allowed(name, offer, findings) for name, offer in offers.items()):
            chosen, best = offers, findings
    misfit = Renderer(masker_for()).as_plain_text(on_release.misfits(whole))[:LONGEST_TEXT]
    return Fit(chosen, best, misfit, is_certain or choices.keys().isdisjoint(best.unresolved.values()))
