"""Gives `@task.stub` a body. Airflow's own task runner does all the rest, as it does for any other task."""

import contextlib
import functools
import inspect
import json
from collections.abc import Iterator, Sequence
from typing import Any

from airflow.sdk import get_parsing_context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

from coordinator.airflow.compat.core import StubOperator
from coordinator.airflow.compat.sdk import MappedOperator, PlainXComArg, expansion_of
from coordinator.airflow.plugin.bundle_versions import handler_folder
from coordinator.airflow.plugin.requests import AirflowServices, plain_json
from coordinator.airflow.plugin.settings import Deployment, client
from coordinator.checks.binding import HandlerIndex
from coordinator.hosts.daemon.client import NoAnswer
from coordinator.hosts.daemon.framing import BundleRef
from coordinator.hosts.dispatch import Dispatch, with_defaults
from coordinator.hosts.execution import failed
from coordinator.model import payload
from coordinator.model.contract import HandlerId
from coordinator.model.dag import HANDLER_PARAM, handler_name
from coordinator.model.diagnostics import Diagnostic, DiagnosticError
from coordinator.model.payload import Payload
from coordinator.render.diagnostics import Renderer
from handler_sdk._protocol import host_pb2 as pb

_WRITTEN = "_arguments_as_written"
"""The attribute in which a stub keeps its arguments from before Airflow put other tasks' results in their places."""


@functools.cache
def implement_stubs() -> None:
    """On the class, so that mapped stubs and `dag.test()` are covered, and a serialized Dag does not change."""
    operator: Any = StubOperator
    refuse, render, read_source = operator.execute, operator.render_template, operator.get_python_source
    render_fields = operator.render_template_fields

    def execute(self: Any, context: Any) -> Any:
        try:
            deployment = Deployment()
            route = deployment.route(self)
        except DiagnosticError as error:
            raise AirflowFailException("; ".join(filter(None, [str(error), error.diagnostic.hint]))) from None
        if route.foreign_classpath:
            return refuse(self, context=context)
        services = AirflowServices(context["ti"], self.log)
        try:
            with handler_folder(context["ti"], deployment) as folder:
                outcome = _dispatch(self, context, deployment.place(folder), deployment, services)
        except NoAnswer as error:
            raise AirflowException(str(error)) from None
        finally:
            services.flush()
        return _result_of(outcome, self.log)

    def render_template_fields(self: Any, *args: Any, **kwargs: Any) -> Any:
        vars(self).setdefault(_WRITTEN, _by_name(self))
        return render_fields(self, *args, **kwargs)

    def render_template(self: Any, content: Any, *args: Any, **kwargs: Any) -> Any:
        return content if isinstance(content, str) else render(self, content, *args, **kwargs)

    def get_python_source(self: Any) -> Any:
        # Airflow reads it only to see that it is empty, which would cost each task 2 ms for every stub in the file.
        return read_source(self) if get_parsing_context().task_id is None else "def stub(): ..."

    operator.execute, operator.on_kill = execute, lambda _: client.cancel()
    operator.render_template, operator.get_python_source = render_template, get_python_source
    operator.render_template_fields = render_template_fields


def _dispatch(
    stub: Any, context: Any, bundle: BundleRef, deployment: Deployment, services: AirflowServices
) -> pb.Outcome:
    dag_id, task_id, name = stub.dag_id, stub.task_id, _handler_name(stub)
    given, wanted = dict(_arguments(stub)), [HandlerId(dag_id, task_id), HandlerId(None, name)]
    with client.borrow(deployment.socket, bundle, wanted, lambda text: services.log(f"{text}\n".encode())) as host:
        errors = host.contract.diagnostics
        index = HandlerIndex(host.contract.handlers, {}, ((bundle.name, error) for error in errors))
        match = index.match(bundle.name, dag_id, task_id, name)
        if match.handler is None:
            # Worth a retry in any case: the handler may be on its way to this node.
            return failed(_why_not(wanted[0], bundle, match.errors or errors, services))
        arguments = with_defaults(match.handler, dict(_defaults(stub)), given)
        return Dispatch(services, bundle.limits).call_handler(host, match.handler, _context(context), arguments)


def _why_not(wanted: HandlerId, bundle: BundleRef, causes: Sequence[Diagnostic], services: AirflowServices) -> str:
    explained = Renderer(services.masker).as_plain_text(causes)
    return f"the bundle `{bundle.name}` has no handler for {wanted}\n\n{explained}".rstrip()


def _result_of(outcome: pb.Outcome, logger: Any) -> Any:
    if outcome.HasField("success"):
        return json.loads(outcome.success.value or payload.NULL)
    if outcome.HasField("skip"):
        raise AirflowSkipException(outcome.skip.reason)
    if traceback := outcome.failure.traceback.rstrip():
        logger.error("%s", traceback)
    raise (AirflowException if outcome.failure.retryable else AirflowFailException)(outcome.failure.message)


def _handler_name(stub: Any) -> str:
    """The function of a YAML stub is made up, and has no file."""
    function = stub.python_callable
    is_yaml = function.__code__.co_filename.startswith("<") and (
        function.__name__ == "stub" or stub.dag.fileloc.lower().endswith((".yaml", ".yml"))
    )
    params = {HANDLER_PARAM: stub.params[HANDLER_PARAM]} if HANDLER_PARAM in stub.params else {}
    return handler_name(params, stub.task_id if is_yaml else function.__name__)


def _by_name(stub: Any) -> dict[str, Any]:
    positional = dict(zip(inspect.signature(stub.python_callable).parameters, stub.op_args, strict=False))
    return positional | dict(stub.op_kwargs)


def _arguments(stub: Any) -> Iterator[tuple[str, Payload]]:
    written = _as_written(stub)
    for name, value in _by_name(stub).items():
        source = written.get(name)
        producer = source.operator.task_id if isinstance(source, PlainXComArg) else None
        try:
            yield name, Payload(plain_json(value), producer)
        except (TypeError, ValueError) as error:
            raise AirflowFailException(f"the argument `{name}` cannot be sent as JSON: {error}") from None


def _as_written(stub: Any) -> dict[str, Any]:
    """A mapped stub is rendered through the task in the Dag, which keeps what it was expanded with."""
    declared = stub.dag.task_dict[stub.task_id]
    if not isinstance(declared, MappedOperator):
        return dict(getattr(stub, _WRITTEN, {}))
    expanded = expansion_of(declared)
    return dict(declared.partial_kwargs.get("op_kwargs", {})) | (expanded if isinstance(expanded, dict) else {})


def _defaults(stub: Any) -> Iterator[tuple[str, str]]:
    for name, parameter in inspect.signature(stub.python_callable).parameters.items():
        if parameter.default is not parameter.empty:
            with contextlib.suppress(TypeError, ValueError):
                yield name, plain_json(parameter.default).decode()


def _context(context: Any) -> pb.Context:
    instance = context["ti"]
    moments = ("logical_date", "data_interval_start", "data_interval_end")
    return pb.Context(
        dag_id=instance.dag_id,
        task_id=instance.task_id,
        run_id=instance.run_id,
        map_index=-1 if instance.map_index is None else instance.map_index,
        try_number=instance.try_number,
        retries=instance.max_tries,
        params=payload.dump(dict(context["params"])),
        conf=payload.dump(context["dag_run"].conf or {}),
        **{name: context[name].isoformat() for name in moments if context.get(name)},
    )
