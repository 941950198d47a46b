"""Gives `@task.stub` a body. Airflow's own task runner does all the rest, as it does for any other task."""

import contextlib
import functools
import json
from typing import Any

from airflow.sdk import get_parsing_context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from coordinator.airflow.plugin import metrics, stub_call
from coordinator.airflow.plugin.files import SETTING, ObjectFiles, uses_files
from coordinator.airflow.plugin.requests import AirflowServices
from coordinator.airflow.plugin.run_version import handler_folder
from coordinator.airflow.plugin.settings import Deployment, client
from coordinator.checks.binding import HandlerIndex
from coordinator.hosts.daemon.client import NoAnswer
from coordinator.hosts.dispatch import Dispatch, with_defaults
from coordinator.model import payload
from coordinator.model.contract import HandlerId
from coordinator.model.diagnostics import DiagnosticError
from coordinator.render.diagnostics import Renderer
from handler_sdk._protocol import host_pb2 as pb


class _StubTry:
    """One try, in two steps. Airflow starts the clock of `execution_timeout` between them.

    Creating it fetches the handler's bundle, builds it and starts its host. `run` calls the handler.
    """

    def __init__(self, stub: Any, instance: Any, deployment: Deployment) -> None:
        self.stub = stub
        client.reset()
        with contextlib.ExitStack() as stack:
            files = stack.enter_context(ObjectFiles(deployment.file_store, instance))
            self._services = AirflowServices(instance, stub.log, files)
            stack.callback(self._services.flush)
            stack.callback(metrics.report_counts)
            name = stub_call.name_of(stub)
            wanted = [HandlerId(stub.dag_id, stub.task_id), HandlerId(None, name)]
            folder = stack.enter_context(handler_folder(instance, wanted, deployment, self._services))
            self._bundle = deployment.reference(folder)
            self._host = stack.enter_context(client.borrow(deployment.socket, self._bundle, wanted, self._services.say))
            errors = self._host.contract.diagnostics
            index = HandlerIndex(self._host.contract.handlers, {}, ((folder.bundle, error) for error in errors))
            match = index.match(folder.bundle, stub.dag_id, stub.task_id, name)
            if match.handler is None:
                causes = Renderer(self._services.masker).as_plain_text(match.errors or errors)
                if not match.errors and self._host.skipped_files_note:
                    causes = f"{causes}\n{self._host.skipped_files_note}".lstrip()
                named = "" if name == stub.task_id else f", and none named `{name}`"
                # Worth a retry in any case: the handler may be on its way to this node.
                message = f"the bundle {self._bundle} has no handler for {wanted[0]}{named}\n\n{causes}"
                raise AirflowException(message.rstrip())
            self._handler = match.handler
            self.close = stack.pop_all().close

    def run(self, context: Any) -> Any:
        services, ending = self._services, "failure"
        try:
            given = dict(stub_call.arguments_of(self.stub, context, services.files))
            arguments = with_defaults(self._handler, dict(stub_call.defaults_of(self.stub)), given)
            services.learn_secrets(context, arguments)
            dispatch = Dispatch(services, self._bundle.limits)
            outcome = dispatch.call_handler(self._host, self._handler, stub_call.context_of(context), arguments)
            ending = str(outcome.WhichOneof("kind"))
        finally:
            _count_try(self.stub, ending)
            self.close()
        if outcome.HasField("failure") and services.files.folder is None and uses_files(self._handler):
            outcome.failure.message += f"\nthe handler takes or returns a file, and {SETTING} is not set"
        return _result_of(outcome, self.stub.log)


_prepared: list[_StubTry] = []
"""The try between its two steps. A process runs one task at a time."""


@functools.cache
def implement_stubs(operator: Any) -> None:
    """On the class, so that mapped stubs and `dag.test()` are covered, and a serialized Dag does not change."""
    refuse, render, read_source = operator.execute, operator.render_template, operator.get_python_source

    def pre_execute(self: Any, context: Any) -> None:
        """Airflow calls it after the task's own `pre_execute` and `skip_if`, so a skipped task builds nothing."""
        while _prepared:
            _prepared.pop().close()
        try:
            deployment = Deployment()
            if not deployment.route(self).foreign_classpath:
                _prepared.append(_prepare(self, context["ti"], deployment))
        except DiagnosticError as error:
            raise AirflowFailException("; ".join(filter(None, [str(error), error.diagnostic.hint]))) from None
        except NoAnswer as error:
            raise AirflowException(str(error)) from None

    def execute(self: Any, context: Any) -> Any:
        if not _prepared or _prepared[0].stub is not self:
            pre_execute(self, context)
        if not _prepared:
            return refuse(self, context=context)
        try:
            return _prepared.pop().run(context)
        except NoAnswer as error:
            raise AirflowException(str(error)) from None

    def render_template(self: Any, content: Any, *args: Any, **kwargs: Any) -> Any:
        return content if isinstance(content, str) else render(self, content, *args, **kwargs)

    def get_python_source(self: Any) -> Any:
        """Airflow reads it only to see that it is empty, as the parse did. Each task would import libcst for it."""
        return read_source(self) if get_parsing_context().task_id is None else "def stub(): ..."

    operator.pre_execute, operator.execute, operator.on_kill = pre_execute, execute, lambda _: client.cancel()
    operator.render_template, operator.get_python_source = render_template, get_python_source


def _prepare(stub: Any, instance: Any, deployment: Deployment) -> _StubTry:
    try:
        return _StubTry(stub, instance, deployment)
    except BaseException:
        _count_try(stub, "unstarted")
        raise


def _count_try(stub: Any, outcome: str) -> None:
    metrics.count(f"tries.{outcome}", dag_id=stub.dag_id, task_id=stub.task_id)


def _result_of(outcome: pb.Outcome, logger: Any) -> Any:
    if outcome.HasField("success"):
        return json.loads(outcome.success.value or payload.NULL)
    if outcome.HasField("skip"):
        raise AirflowSkipException(outcome.skip.reason)
    if traceback := outcome.failure.traceback.rstrip():
        logger.error("%s", traceback)
    raise (AirflowException if outcome.failure.retryable else AirflowFailException)(outcome.failure.message)
