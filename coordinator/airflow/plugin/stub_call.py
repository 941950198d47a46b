"""Reads a running stub for its handler: the name that it goes by, its arguments and its context."""

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow.sdk import XComArg
from airflow.sdk.exceptions import AirflowFailException
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from coordinator.airflow.compat import definitions
from coordinator.airflow.compat.stubs import is_stub
from coordinator.airflow.plugin.files import ObjectFiles
from coordinator.airflow.plugin.requests import plain_json
from coordinator.model import payload
from coordinator.model.dag import HANDLER_PARAM, handler_name
from coordinator.model.payload import Payload
from handler_sdk._protocol import host_pb2 as pb

_LOADERS_FUNCTIONS = "<stub "
"""How the file names of the functions that `dags.build` makes begin."""


_names: dict[tuple[str, str], str] = {}
"""By the ids of a Dag and a stub."""


def note_names(dag: Any) -> None:
    """Called as the Dag is loaded. Later, Airflow writes a run's conf into its params, and that must choose no code."""
    for stub in filter(is_stub, dag.tasks):
        _names[dag.dag_id, stub.task_id] = _name_as_written(stub)


def name_of(stub: Any) -> str:
    """The name by which a stub finds a named handler."""
    return _names.get((stub.dag_id, stub.task_id)) or _name_as_written(stub)


def _name_as_written(stub: Any) -> str:
    """The function of a YAML stub is made up, by our loader or by Airflow's importer, and its name means nothing."""
    function = stub.python_callable
    is_loaded = function.__code__.co_filename.startswith(_LOADERS_FUNCTIONS)
    is_yaml = is_loaded or stub.dag.fileloc.lower().endswith((".yaml", ".yml"))
    params = {HANDLER_PARAM: stub.params.get_param(HANDLER_PARAM).value} if HANDLER_PARAM in stub.params else {}
    return handler_name(params, stub.task_id if is_yaml else function.__name__)


def arguments_of(stub: Any, context: Any, files: ObjectFiles) -> Iterator[tuple[str, Payload]]:
    # Airflow has put other tasks' results into a copy. The task in the Dag is still as it was written.
    declared = stub.dag.task_dict[stub.task_id]
    for name, value in _by_name(stub).items():
        # Airflow leaves a task's result unread if it is written in a row of `expand_kwargs`.
        if isinstance(value, XComArg):
            value = value.resolve(context)
        try:
            text = plain_json(value, files)
        except (TypeError, ValueError) as error:
            raise AirflowFailException(f"the argument `{name}` cannot be sent: {error}") from None
        yield name, Payload(text, _producer(declared, name, context["ti"].map_index))


def defaults_of(stub: Any) -> Iterator[tuple[str, str]]:
    for name, parameter in inspect.signature(stub.python_callable).parameters.items():
        if parameter.default is not parameter.empty:
            with contextlib.suppress(TypeError, ValueError):
                yield name, plain_json(parameter.default).decode()


def context_of(context: Any) -> pb.Context:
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
        traceparent=_traceparent(instance),
        **{name: context[name].isoformat() for name in moments if context.get(name)},
    )


def _traceparent(instance: Any) -> str:
    """The span that is open in this process, or else the one that the scheduler made for the task."""
    carrier = dict(instance.context_carrier or {})
    TraceContextTextMapPropagator().inject(carrier)
    return str(carrier.get("traceparent", ""))


def _by_name(stub: Any) -> dict[str, Any]:
    positional = dict(zip(inspect.signature(stub.python_callable).parameters, stub.op_args, strict=False))
    return positional | dict(stub.op_kwargs)


def _producer(declared: Any, name: str, map_index: int) -> str | None:
    """The id of the task that an argument came from."""
    if not isinstance(declared, definitions.MappedOperator):
        source = _by_name(declared).get(name)
    elif name in (partial := declared.partial_kwargs.get("op_kwargs", {})):
        source = partial[name]
    else:
        source = _source_of_item(definitions.expansion_of(declared), name, map_index)
    if isinstance(source, definitions.MappedArgument) and (item := definitions.group_item(source, declared)):
        group_id, parameter = item
        group = declared.dag.task_group.get_task_group_dict()[group_id]
        source = _source_of_item(definitions.expansion_of(group), parameter, map_index)
    return source.operator.task_id if isinstance(source, definitions.PlainXComArg) else None


def _source_of_item(expansion: Any, name: str, map_index: int) -> Any:
    """What was written for one instance's argument, in a call of `expand` or `expand_kwargs`."""
    if isinstance(expansion, XComArg):
        return expansion
    if not isinstance(expansion, Mapping):
        row = expansion[map_index]
        return row.get(name) if isinstance(row, Mapping) else row
    values = expansion.get(name)
    if not isinstance(values, Sequence):
        return values
    # The last argument varies fastest. If a task's result gave its length, the position is not known here.
    position = map_index
    for later in list(expansion.values())[list(expansion).index(name) + 1 :]:
        if not isinstance(later, Sequence | Mapping):
            return None
        position //= len(later)
    return values[position % len(values)]
