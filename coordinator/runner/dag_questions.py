"""Asks a host with Airflow about a Dag, outside any run."""

import contextlib
from collections.abc import Sequence
from typing import Self, TypeVar

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.execution import Execution, Timeout
from coordinator.hosts.host import Host
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.workspace import Workspace
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.installed_airflow import install_hint, needs_airflow

Answer = TypeVar("Answer")
_TIMEOUT = Timeout(300, "it gave no answer in 300 s")
Question = airflow_messages.InferInterval | airflow_messages.ListRuns | airflow_messages.RenderTasks


class DagQuestions:
    """A context manager. A host starts when it is first needed, and one serves all of `together` if it can."""

    def __init__(self, workspace: Workspace, together: Sequence[CheckedDag] = ()) -> None:
        self._workspace = workspace
        self._together = together
        self._exits = contextlib.ExitStack()
        self._hosts: dict[object, Host | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._exits.close()

    def ask(self, checked: CheckedDag, job: Question, kind: type[Answer]) -> Answer:
        """Raises `DiagnosticError` if there is no answer."""
        dag, subject = checked.dag, "templates" if isinstance(job, airflow_messages.RenderTasks) else "timetable"
        start = pb.Start(context=pb.Context(dag_id=dag.dag_id, map_index=-1), extension=airflow_messages.encode(job))
        alike = [each for each in self._together if each.loaded_by and each.airflow_host == checked.airflow_host]
        # A process may leave out a file that it cannot be trusted with.
        for others in (alike, []) if len(alike) > 1 else ([],):
            if (key := (checked.airflow_host, None if others else checked.loaded_by)) not in self._hosts:
                self._hosts[key] = self._exits.enter_context(self._workspace.airflow_for(checked, others))
            if (host := self._hosts[key]) is None:
                raise DiagnosticError(Code.USAGE, needs_airflow(f"the Dag's {subject}"), dag.location, install_hint())
            outcome = host.execute(Execution(start, lambda _: None, lambda _: pb.Reply(), _TIMEOUT))
            if outcome.HasField("success"):
                return msgspec.json.decode(outcome.success.value, type=kind)
        message = f"the {subject} of `{dag.dag_id}` could not be worked out: {outcome.failure.message}"
        raise DiagnosticError(Code.INVALID_DAG, message, dag.location)
