"""Gives `@task.stub` a body. Airflow's own task runner does all the rest, as it does for any other task."""

import contextlib
import functools
import inspect
import json
from collections.abc import Iterator
from typing import Any

from airflow.sdk import get_parsing_context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from coordinator.airflow.compat.core import StubOperator
from coordinator.airflow.plugin.bundle_versions import handler_folder
from coordinator.airflow.plugin.requests import TaskServices, plain_json
from coordinator.airflow.plugin.settings import Deployment, client
from coordinator.hosts.daemon.client import NoAnswer
from coordinator.hosts.daemon.framing import Execute, Message
from coordinator.model import payload
from coordinator.model.diagnostics import DiagnosticError


@functools.cache
def implement_stubs() -> None:
    """On the class, so that mapped stubs and `dag.test()` are covered, and a serialized Dag does not change."""
    operator: Any = StubOperator
    refuse, render, read_source = operator.execute, operator.render_template, operator.get_python_source

    def execute(self: Any, context: Any) -> Any:
        try:
            deployment = Deployment()
            route = deployment.route(self)
        except DiagnosticError as error:
            raise AirflowFailException("; ".join(filter(None, [str(error), error.diagnostic.hint]))) from None
        if route.foreign_classpath:
            return refuse(self, context=context)
        arguments = dict(_arguments(self))
        with handler_folder(context["ti"], deployment) as folder:
            question = Execute(deployment.place(folder), _context(context), arguments, dict(_defaults(self)))
            return _run(question, deployment, TaskServices(context["ti"], self.log))

    def render_template(self: Any, content: Any, *args: Any, **kwargs: Any) -> Any:
        return content if isinstance(content, str) else render(self, content, *args, **kwargs)

    def get_python_source(self: Any) -> Any:
        # Airflow reads it only to see that it is empty, which would cost each task 2 ms for every stub in the file.
        return read_source(self) if get_parsing_context().task_id is None else "def stub(): ..."

    operator.execute, operator.on_kill = execute, lambda _: client.cancel()
    operator.render_template, operator.get_python_source = render_template, get_python_source


def _run(question: Execute, deployment: Deployment, services: TaskServices) -> Any:
    try:
        outcome = client.ask(deployment.socket, question, services.log, services.answer)["outcome"]
    except NoAnswer as error:
        raise AirflowException(str(error)) from None
    finally:
        services.flush()
    if "success" in outcome:
        return json.loads(outcome["success"]["value"] or payload.NULL)
    if "skip" in outcome:
        raise AirflowSkipException(services.mask(outcome["skip"]["reason"]))
    failure = outcome["failure"]
    services.log_traceback(failure["traceback"])
    raise (AirflowException if failure["retryable"] else AirflowFailException)(services.mask(failure["message"]))


def _arguments(stub: Any) -> Iterator[tuple[str, bytes]]:
    """Airflow has put the results of other tasks in their places by now."""
    given = dict(zip(inspect.signature(stub.python_callable).parameters, stub.op_args, strict=False))
    for name, value in (given | dict(stub.op_kwargs)).items():
        try:
            yield name, plain_json(value)
        except (TypeError, ValueError) as error:
            raise AirflowFailException(f"the argument `{name}` cannot be sent as JSON: {error}") from None


def _defaults(stub: Any) -> Iterator[tuple[str, str]]:
    for name, parameter in inspect.signature(stub.python_callable).parameters.items():
        if parameter.default is not parameter.empty:
            with contextlib.suppress(TypeError, ValueError):
                yield name, plain_json(parameter.default).decode()


def _context(context: Any) -> Message:
    instance = context["ti"]
    moments = ("logical_date", "data_interval_start", "data_interval_end")
    return {
        "dag_id": instance.dag_id,
        "task_id": instance.task_id,
        "run_id": instance.run_id,
        "map_index": -1 if instance.map_index is None else instance.map_index,
        "try_number": instance.try_number,
        "retries": instance.max_tries,
        **{name: context[name].isoformat() for name in moments if context.get(name)},
        "params": payload.dump(dict(context["params"])),
        "conf": payload.dump(context["dag_run"].conf or {}),
    }
