"""Gives an operator a test's fake in place of its own work.

Everything around that work stays Airflow's: templates, branching, multiple outputs, outlets and callbacks.
"""

import contextlib
import inspect
import json
from collections.abc import Iterator, Sequence
from typing import Any

from coordinator.airflow.compat import sdk
from coordinator.airflow.compat.releases import release
from coordinator.airflow.in_host.adapting import result_of_handler
from handler_sdk._extension import Channel, TypedFunction, encode, open_files, store_files


@contextlib.contextmanager
def faked(task: Any, channel: Channel) -> Iterator[None]:
    """On the class, because Airflow makes a mapped task's instance only as it runs it."""
    operator: Any = task.operator_class if isinstance(task.operator_class, type) else type(task)
    real_execute = operator.execute

    def execute(self: Any, context: Any) -> Any:
        result = _decoded(result_of_handler(channel, _arguments_of(self)), getattr(self, "python_callable", None))
        if hasattr(self, "do_branch"):
            return self.do_branch(context, result)
        if hasattr(self, "ignore_downstream_trigger_rules"):
            # A short circuit: its own code decides what a false result skips.
            self.python_callable, self.op_args, self.op_kwargs = lambda: result, (), {}
            return real_execute(self, context=context)
        if (loop := release.loop_of(task)) and loop.gate_task_id == task.task_id:
            self.until = lambda: result
            return real_execute(self, context=context)
        return result

    with sdk.replacing(operator, "execute", execute):
        yield


def _arguments_of(operator: Any) -> dict[str, str]:
    """A function's arguments, or else the operator's rendered fields. One that has no JSON form is left out."""
    if function := getattr(operator, "python_callable", None):
        positional = zip(inspect.signature(function).parameters, getattr(operator, "op_args", ()), strict=False)
        values = dict(positional) | dict(getattr(operator, "op_kwargs", {}))
    else:
        values = {name: getattr(operator, name, None) for name in operator.template_fields}
    texts = {}
    for name, value in values.items():
        # The results of a mapped task are a lazy sequence.
        is_lazy = isinstance(value, Sequence) and not isinstance(value, str | bytes | list | tuple)
        with contextlib.suppress(ValueError):
            texts[name] = encode(store_files(list(value) if is_lazy else value)).decode()
    return texts


def _decoded(text: str, function: Any) -> Any:
    """As the type that the task's function declares, so that a date reaches the next task as a date."""
    if inspect.isfunction(function):
        with contextlib.suppress(ValueError):
            return TypedFunction(function).result.decode(text.encode())
    return open_files(json.loads(text))
