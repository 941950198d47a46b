"""The channel through which Airflow's SDK asks for variables, connections and XComs, in a file or in a task."""

from collections.abc import Callable
from typing import Any

from airflow.sdk.api.datamodels import _generated
from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms, task_runner

from coordinator.airflow.compat.releases import release

Body = dict[str, Any]
"""One message between Airflow's SDK and its supervisor. Its "type" names its class."""


class Comms:
    """Stands in for Airflow's `CommsDecoder` within a worker, where no socket is needed."""

    def __init__(self, answer: Callable[[Body], Body | None]) -> None:
        self._answer = answer

    def send(self, msg: Any) -> Any:
        if (reply := self._answer(as_received(msg.model_dump()))) is None:
            return None
        model = getattr(comms, reply["type"]).model_validate(as_sent(reply))
        if reply.get("error") == "GENERIC_ERROR":
            raise AirflowRuntimeError(model)
        return model

    async def asend(self, msg: Any) -> Any:
        return self.send(msg)


def connect(answer: Callable[[Body], Body | None]) -> None:
    """Direct the SDK's messages to `answer` from now on."""
    task_runner.SUPERVISOR_COMMS = Comms(answer)  # type: ignore[assignment]


def as_received(request: Body) -> Body:
    """With the type that the request has in the newest release."""
    return request | {"type": release.request_names.get(request["type"], request["type"])}


def as_sent(reply: Body) -> Body:
    """With the type that the reply has in the installed release."""
    return reply | {"type": release.reply_names.get(reply["type"], reply["type"])}


def default_of(kind: str, field: str) -> Any:
    """What a field of a request holds when the task has not set it. None if it has no default."""
    info = getattr(getattr(comms, kind, None), "model_fields", {}).get(field)
    return None if info is None or info.is_required() else info.get_default(call_default_factory=True)


def fitted(model: str, fields: Body) -> Body:
    """The fields that this release's model has, since it refuses those of a later one."""
    known = getattr(_generated, model).model_fields
    return {name: value for name, value in fields.items() if name in known}


def error_reply(kind: str, message: str) -> Body:
    return {"type": "ErrorResponse", "error": kind, "detail": {"message": message}}
