"""The ways in which a task is changed for one local try: a stub's body, tables on its edges, and given arguments."""

import contextlib
import inspect
import itertools
from collections.abc import Iterator
from typing import Any

from coordinator.airflow.compat import definitions, sdk
from coordinator.airflow.compat.releases import release
from coordinator.airflow.compat.stubs import is_stub, stub_class
from coordinator.airflow.in_host.questions import ask
from coordinator.hosts import airflow_messages
from coordinator.hosts.table_columns import require_columns
from coordinator.model import payload
from coordinator.model.contract import Signature
from coordinator.model.dag import RETURN_VALUE
from handler_sdk._extension import Channel, open_files, store_files, taking_files

_MOST_PARTS_LOOKED_AT = 100
_errors = release.exceptions
_before_stubs: dict[int, set[str]] = {}


class Refused(_errors.AirflowFailException):  # type: ignore[misc, name-defined]
    """A value that a plain task may not take or give. The message says all, so no traceback is shown."""


@contextlib.contextmanager
def calling_handler(stub: Any, channel: Channel) -> Iterator[None]:
    """The stub's body is a request that the coordinator run its handler. Its literals are not rendered."""
    operator = stub_class(stub)
    render = operator.render_template

    def render_template(self: Any, content: Any, *args: Any, **kwargs: Any) -> Any:
        return content if isinstance(content, str) else render(self, content, *args, **kwargs)

    def execute(self: Any, context: Any) -> Any:
        return result_of_handler(channel, {})

    with sdk.replacing(operator, "execute", execute), sdk.replacing(operator, "render_template", render_template):
        yield


def result_of_handler(channel: Channel, arguments: dict[str, str]) -> Any:
    """Have the coordinator run the task's handler or its fake. Any other ending is raised as Airflow's exception."""
    ending = ask(channel, airflow_messages.CallHandler(arguments), airflow_messages.HandlerEnding)
    if ending.state == "skipped":
        raise _errors.AirflowSkipException(ending.message)
    if ending.state == "failed":
        raise (_errors.AirflowException if ending.retryable else _errors.AirflowFailException)(ending.message)
    return ending.value


@contextlib.contextmanager
def exchanging_files(task: Any, promised: Signature | None = None) -> Iterator[None]:
    """Tables cross to stubs as files. Between plain tasks alone they stay Airflow's own affair.

    A custom XCom backend never sees a file's reference, since the coordinator has to.
    """
    serialize, deserialize = sdk.XCom.serialize_value, sdk.XCom.deserialize_value

    def serialize_value(value: Any, **ids: Any) -> Any:
        if sdk.has_xcom_backend() or task.task_id not in tasks_before_stubs(task.dag):
            return serialize(value, **ids)
        key = ids.get("key") or RETURN_VALUE
        what = "the result" if key == RETURN_VALUE else f"the XCom `{key}`"
        try:
            value = store_files(value)
        except ValueError as error:
            raise Refused(f"{what} of `{task.task_id}` is refused: {error}") from None
        serialized = serialize(value, **ids)
        if promised and key == RETURN_VALUE:
            try:
                require_columns(payload.untag(payload.dump(serialized)), promised.returns, promised.name)
            except ValueError as error:
                raise Refused(f"{what} {error}") from None
        return serialized

    def deserialize_value(result: Any) -> Any:
        opened = open_files(result.value)
        return deserialize(result) if opened is result.value else open_files(release.serde.deserialize(result.value))

    with (
        sdk.replacing(sdk.XCom, "serialize_value", staticmethod(serialize_value)),
        sdk.replacing(sdk.XCom, "deserialize_value", staticmethod(deserialize_value)),
    ):
        yield


def unmapped_by(task: Any, arguments: dict[str, Any]) -> Any:
    """A mapped task needs nothing from upstream if it is given every argument that it is mapped over."""
    if not arguments or not isinstance(task, definitions.MappedOperator):
        return task
    mapped = definitions.expansion_of(task)
    if isinstance(mapped, dict) and not mapped.keys() <= arguments.keys():
        return task
    given = {name: release.literal(value) for name, value in arguments.items()}
    is_decorated = hasattr(task, "op_kwargs_expand_input")
    return task.unmap({"op_kwargs": given} if is_decorated else given)


def adapt(task: Any, arguments: dict[str, Any]) -> None:
    """For the copy of a task that will run, after its fields are rendered."""
    function = getattr(task, "python_callable", None)
    if is_stub(task):
        # The coordinator times the handler, and can stop it.
        task.execution_timeout = None
    elif function is None:
        _set_fields(task, arguments)
    else:
        if arguments:
            by_position = dict(zip(inspect.signature(function).parameters, task.op_args, strict=False))
            task.op_args, task.op_kwargs = (), by_position | dict(task.op_kwargs) | arguments
        runs_elsewhere = not hasattr(task, "execute_callable") or hasattr(task, "string_args")
        if not runs_elsewhere and any(map(is_stub, task.upstream_list)):
            task.python_callable = taking_files(function)
        if not runs_elsewhere:
            _keep_tables_out_of_log(task)


def _keep_tables_out_of_log(task: Any) -> None:
    """Airflow logs what a function returns, and in a printed table nothing shows which cells are secrets."""
    execute_callable = task.execute_callable

    def execute_and_look() -> Any:
        result = execute_callable()
        parts = (
            result.values() if isinstance(result, dict) else result if isinstance(result, list | tuple) else [result]
        )
        if any(hasattr(type(part), "columns") for part in itertools.islice(parts, _MOST_PARTS_LOOKED_AT)):
            task.show_return_value_in_logs = False
        return result

    vars(task)["execute_callable"] = execute_and_look


def _set_fields(operator: Any, arguments: dict[str, Any]) -> None:
    for name, value in arguments.items():
        if not hasattr(operator, name):
            raise _errors.AirflowFailException(f"`{operator.operator_name}` has no field `{name}`")
        setattr(operator, name, value)


def tasks_before_stubs(dag: Any) -> set[str]:
    """The ids of those that have a stub anywhere downstream. It is worked out once, before any worker is forked."""
    if id(dag) not in _before_stubs:
        found = _before_stubs[id(dag)] = set()
        waiting = list(filter(is_stub, dag.tasks))
        while waiting:
            new = waiting.pop().upstream_task_ids - found
            found |= new
            waiting += map(dag.task_dict.__getitem__, new)
    return _before_stubs[id(dag)]
