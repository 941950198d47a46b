"""Chooses the commit that a run's first stub proposes to the others."""

import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from airflow.sdk.exceptions import AirflowException

from coordinator.airflow.plugin.dag_source import changed_at, source_digest
from coordinator.airflow.plugin.releases.commits import Commits
from coordinator.airflow.plugin.releases.promotion import Promotion, Standing
from coordinator.airflow.plugin.releases.store import DagRelease, ReleaseStore
from coordinator.airflow.plugin.settings import Deployment, Folder
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import HandlerId

log = logging.getLogger(__name__)


class Choice(NamedTuple):
    version: str
    warning: str | None = None
    """Why it is not the newest commit: a line for each cause, and after a blank line the details."""


def choose_commit(
    dag: Any, own: Folder, wanted: Sequence[HandlerId], commits: Commits, deployment: Deployment, *, was_cleared: bool
) -> Choice:
    """`own` is the Dag's bundle, and `wanted` are the ids that the stub's handler may have.

    What the last parse found is taken if it was about this Dag and this release. Otherwise the Dag is checked here.
    """
    store, digest = ReleaseStore(commits.name), source_digest(dag)
    # Whoever clears a task may have pushed a fix a moment ago.
    standing = Promotion(commits, store, wanted, insists=was_cleared).settle(changed_at(dag))
    record = store.dag(dag.dag_id)
    is_edited = not (record and record.is_about(digest))
    if not record or is_edited or record.release != standing.commit:
        is_awaiting = record is not None and not record.source_digest
        check = functools.partial(_check, dag, own, commits, deployment, is_edited=is_edited)
        # The Dag may have been pushed together with handlers that are still being built.
        may_wait = is_edited and standing.newest != standing.commit and not (was_cleared or standing.is_pinned)
        if may_wait and check(standing, []).misfit:
            standing = Promotion(commits, store, wanted, insists=True).settle()
        # A run on an older version of the Dag's own bundle may need any earlier release.
        record = check(
            standing, standing.earlier(record, tries_all=bool(own.version) and is_edited and not is_awaiting)
        )
        if is_awaiting and record.misfit and record.commit == standing.commit and standing.problem:
            # To go on would hold the whole run to that release, even once the commit that it needs is there.
            problem = f"Dag `{dag.dag_id}` does not fit the release of `{commits.name}`"
            raise AirflowException(f"{problem}\n\n{record.misfit}\n\n{standing.problem}")
    is_pinned_back = standing.is_pinned and standing.newest != standing.commit
    pin = f"the bundle `{commits.name}` is pinned to commit {short(standing.commit)}" if is_pinned_back else None
    parts = [text.partition("\n\n") for text in (pin, standing.problem, record.warning(commits.name)) if text]
    paragraphs = ["\n".join(line for line, _, _ in parts), *(details for _, _, details in parts)]
    return Choice(record.commit, "\n\n".join(filter(None, paragraphs)) or None)


def _check(
    dag: Any,
    own: Folder,
    commits: Commits,
    deployment: Deployment,
    standing: Standing,
    earlier: Sequence[str],
    *,
    is_edited: bool,
) -> DagRelease:
    """The commit that fits best, and what is wrong on the release. Stubs from other bundles are not looked at."""
    # Few tasks need the checks, and they are slow to import.
    from coordinator.airflow.plugin.releases.dag_fit import Choices, Offers, best_fit
    from coordinator.airflow.plugin.stub_checks import StubChecker

    choices = Choices(Offers(commits, standing), earlier, is_edited)
    try:
        fit = best_fit({commits.name: choices}, StubChecker(dag, deployment, own.bundle).check)
    except Exception:
        log.exception("The Dag was not checked against the release of `%s`", commits.name)
        return DagRelease(dag.dag_id, standing.commit, standing.commit, "")
    return DagRelease(dag.dag_id, str(fit.offers[commits.name].version), standing.commit, "", fit.misfit)
