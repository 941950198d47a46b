"""Asks a host with Airflow about a Dag, outside any run."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self, TypeVar

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.dispatch import connection_reply
from coordinator.hosts.execution import Execution, Timeout
from coordinator.hosts.host import Host
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.config.environment import find_connection, find_variable
from coordinator.workspace.checked import CheckedDag
from coordinator.workspace.dag_hosts import airflow_host_for, declaring
from coordinator.workspace.workspace import Workspace
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.installed_airflow import install_hint, needs_airflow

if TYPE_CHECKING:
    from coordinator.hosts.in_process.host import InProcessHosts

Answer = TypeVar("Answer")
_TIMEOUT = Timeout(300, "it gave no answer in 300 s")
Question = airflow_messages.InferInterval | airflow_messages.ListRuns | airflow_messages.RenderTasks


class DagQuestions:
    """A context manager. A host starts when it is first needed, and one serves all of `together` if it can.

    With `in_process`, a test's own process answers for each Dag whose tasks would run there. `environment` has
    variables and connections that win over the project's.
    """

    def __init__(
        self,
        workspace: Workspace,
        together: Sequence[CheckedDag] = (),
        in_process: "InProcessHosts | None" = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._workspace = workspace
        self._environment = {**workspace.config.environment, **(environment or {})}
        self._in_process = in_process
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
        for others in (alike, []) if len(alike) > 1 and not self._in_process else ([],):
            if (host := self._host_for(checked, others)) is None:
                raise DiagnosticError(Code.USAGE, needs_airflow(f"the Dag's {subject}"), dag.location, install_hint())
            outcome = host.execute(Execution(start, lambda _: None, self._answer, _TIMEOUT))
            if outcome.HasField("success"):
                return msgspec.json.decode(outcome.success.value, type=kind)
        message = f"the {subject} of `{dag.dag_id}` could not be worked out: {outcome.failure.message}"
        raise DiagnosticError(Code.INVALID_DAG, message, dag.location)

    def _answer(self, request: pb.Request) -> pb.Reply:
        """A host asks for what a file reads on import, to see that it is still the same."""
        if request.HasField("get_variable"):
            return pb.Reply(variable=find_variable(request.get_variable, self._environment))
        try:
            found = request.HasField("get_connection") and find_connection(request.get_connection, self._environment)
        except ValueError as error:
            return pb.Reply(error=str(error))
        return connection_reply(found) if found else pb.Reply()

    def _host_for(self, checked: CheckedDag, others: Sequence[CheckedDag]) -> Host | None:
        spec = airflow_host_for(checked)
        if self._in_process and spec and (host := self._in_process.host(spec, checked.dag, declaring(checked))):
            return host
        if (key := (checked.airflow_host, None if others else checked.loaded_by)) not in self._hosts:
            self._hosts[key] = self._exits.enter_context(self._workspace.airflow_for(checked, others))
        return self._hosts[key]
