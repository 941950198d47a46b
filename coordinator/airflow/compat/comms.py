"""The channel through which Airflow's SDK asks for variables, connections and XComs, in a file or in a task."""

from collections.abc import Callable
from typing import Any

from airflow.sdk.exceptions import AirflowRuntimeError
from airflow.sdk.execution_time import comms, task_runner

Body = dict[str, Any]
"""One message between Airflow's SDK and its supervisor. Its "type" names its class."""


class Comms:
    """Stands in for Airflow's `CommsDecoder` within a worker, where no socket is needed."""

    def __init__(self, answer: Callable[[Body], Body | None]) -> None:
        self._answer = answer

    def send(self, msg: Any) -> Any:
        if (reply := self._answer(msg.model_dump())) is None:
            return None
        model = getattr(comms, reply["type"]).model_validate(reply)
        if reply.get("error") == "GENERIC_ERROR":
            raise AirflowRuntimeError(model)
        return model

    async def asend(self, msg: Any) -> Any:
        return self.send(msg)


def connect(answer: Callable[[Body], Body | None]) -> None:
    """Direct the SDK's messages to `answer` from now on."""
    task_runner.SUPERVISOR_COMMS = Comms(answer)  # type: ignore[assignment]


def error_reply(kind: str, message: str) -> Body:
    return {"type": "ErrorResponse", "error": kind, "detail": {"message": message}}
