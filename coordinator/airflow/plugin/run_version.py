"""Finds the folder that holds a try's handler, at one commit for the whole run.

Airflow pins only a run's own bundle. For another, the run's stubs agree on a commit through their XComs.
"""

import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

from coordinator.airflow.compat import core
from coordinator.airflow.compat.releases import release
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.plugin import metrics
from coordinator.airflow.plugin.releases.commits import Commits
from coordinator.airflow.plugin.releases.new_run import Choice, choose_commit
from coordinator.airflow.plugin.requests import AirflowServices
from coordinator.airflow.plugin.settings import Deployment, Folder, client
from coordinator.hosts.daemon.framing import short
from coordinator.model.contract import HandlerId

VERSION_KEY = "handler_bundle_version"
_AGREEMENT_SECONDS = 20.0
"""How long a stub waits for another to answer its proposal, before it takes that one for dead."""
_PAUSE_SECONDS = 0.1


@contextlib.contextmanager
def handler_folder(
    instance: Any, wanted: Sequence[HandlerId], deployment: Deployment, services: AirflowServices
) -> Iterator[Folder]:
    """`wanted` are the ids that the stub's handler may have."""
    dag = instance.task.dag
    # `airflow dags test` gives a task instance no bundle.
    own = getattr(instance, "bundle_instance", None)
    folder = Folder(own.name, own.path, own.version) if own else deployment.own_folder(dag)
    name = deployment.route(instance.task).bundle
    if name is None or name == folder.bundle:
        yield folder
        return
    client.start_early(deployment.socket)
    commits = Commits(name, deployment, services.say)
    if not commits.has_versions:
        yield commits.folder(None)
        return
    stubs = [task.task_id for task in dag.tasks if is_stub(task) and deployment.route(task).bundle == name]
    clears = instance.get_template_context()["dag_run"].clear_number or 0
    board = _XComBoard(instance, stubs, clears)
    if version := board.decision():
        choice = Choice(version, board.warning())
    else:
        choice = choose_commit(dag, folder, wanted, commits, deployment, was_cleared=clears > 0)
        if (version := agree(board, choice.version)) != choice.version:
            choice = Choice(version, board.warning())
    board.decide(choice)
    if choice.warning:
        services.warn(choice.warning)
        metrics.count("fallbacks", bundle=name, dag_id=instance.dag_id)
    services.say(f"The handler comes from the bundle `{name}` at commit {short(version)}")
    with core.BundleVersionLock(name, version):
        yield commits.folder(version)


def agree(board: "_XComBoard", version: str) -> str:
    """The commit that every stub of the run will use, although several may start at once and prefer different ones.

    An XCom cannot be locked. So a stub first writes its proposal, and then reads the others': of two that differ, at
    least one sees the other. It goes on only when all that it sees are the same, and moves to the least until then.
    """
    board.propose(version)
    deadline = time.monotonic() + _AGREEMENT_SECONDS
    while True:
        proposals = board.proposals() | {version}
        if len(proposals) == 1:
            return version
        if decided := board.decision():
            version = decided
            board.propose(version)
            return version
        if time.monotonic() > deadline:
            return version
        if min(proposals) != version:
            version = min(proposals)
            board.propose(version)
        else:
            time.sleep(_PAUSE_SECONDS)


class _XComBoard:
    """What the stubs of one run and one bundle have written. Each clear of the run starts a new set of keys."""

    def __init__(self, instance: Any, stubs: list[str], clears: int) -> None:
        self._instance = instance
        self._stubs = stubs
        suffix = f"_after_clear_{clears}" if clears else ""
        self._decision_key = f"{VERSION_KEY}{suffix}"
        self._proposal_key = f"handler_bundle_proposal{suffix}"
        self._warning_key = f"handler_bundle_warning{suffix}"
        self._decider: str | None = None
        """The stub whose decision was read."""

    def decision(self) -> str | None:
        # Those upstream have finished, so they are the likeliest to know.
        upstream = [task_id for task_id in self._stubs if task_id in self._instance.task.upstream_task_ids]
        return self._first_decision(upstream) or self._first_decision(self._started())

    def warning(self) -> str | None:
        """The one that came with the decision."""
        return next(self._read(self._warning_key, [self._decider]), None) if self._decider else None

    def decide(self, choice: Choice) -> None:
        if choice.warning:
            # Without the details, since each instance of a mapped stub reads those of all the others.
            self._instance.xcom_push(self._warning_key, choice.warning.partition("\n\n")[0])
        for key in dict.fromkeys([self._decision_key, VERSION_KEY]):
            self._instance.xcom_push(key, choice.version)

    def proposals(self) -> set[str]:
        return set(self._read(self._proposal_key, self._started()))

    def propose(self, version: str) -> None:
        self._instance.xcom_push(self._proposal_key, version)

    def _first_decision(self, task_ids: list[str]) -> str | None:
        for task_id in task_ids:
            if version := next(self._read(self._decision_key, [task_id]), None):
                self._decider = task_id
                return version
        return None

    def _started(self) -> list[str]:
        """The stubs that can have written anything. One request here spares one for each of the others."""
        instance = self._instance
        states = instance.get_task_states(instance.dag_id, task_ids=self._stubs, run_ids=[instance.run_id])
        names = {name for name, state in states.get(instance.run_id, {}).items() if state}
        # An instance of a mapped task has its index after its id.
        names |= {re.sub(r"_\d+$", "", name) for name in names}
        # Airflow gives the state of a loop's latest iteration, in which a stub that ran before may not have begun.
        tasks = instance.task.dag.task_dict
        return [task_id for task_id in self._stubs if task_id in names or release.loop_of(tasks[task_id])]

    def _read(self, key: str, task_ids: list[str]) -> Iterator[str]:
        """Within a loop, Airflow gives the XComs of the reader's own iteration unless asked for the one before."""
        instance = self._instance
        run = {"dag_id": instance.dag_id, "run_id": instance.run_id, "key": key}
        for task_id in task_ids:
            yield from filter(None, core.XCom.get_all(task_id=task_id, **run) or ())
            yield from filter(None, release.previous_xcoms(instance, instance.task.dag.task_dict[task_id], key))
