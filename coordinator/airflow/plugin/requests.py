"""Serves one try from inside an Airflow task: its log, variables, connections and XComs are Airflow's."""

import json
from collections.abc import Sequence
from typing import Any

from airflow.sdk import Connection, Variable, serde
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.sdk.log import mask_secret

from coordinator.airflow.compat.core import XCom
from coordinator.hosts.daemon.framing import Message
from coordinator.model import payload
from coordinator.model.masking import MaskedLines, Masker


def plain_json(value: Any) -> bytes:
    """What a handler gets for a value from an XCom backend. Raises TypeError or ValueError if it has no such form."""

    def simplify(part: Any) -> Any:
        # The results of a mapped task are a lazy sequence.
        return list(part) if isinstance(part, Sequence) and not isinstance(part, bytes) else serde.serialize(part)

    return payload.untag(json.dumps(value, separators=(",", ":"), allow_nan=False, default=simplify).encode())


class TaskServices:
    """Airflow masks whole messages. Ours also catches a secret that spans lines or has been quoted."""

    def __init__(self, instance: Any, logger: Any) -> None:
        self._instance = instance
        self._logger = logger
        self._masker = Masker()
        self._lines = MaskedLines(self._masker)
        self.mask = self._masker.mask

    def log(self, chunk: bytes) -> None:
        self._emit(self._lines.feed(chunk))

    def flush(self) -> None:
        self._emit(self._lines.finish())

    def log_traceback(self, traceback: str) -> None:
        if traceback:
            self._logger.error("%s", self.mask(traceback.rstrip()))

    def answer(self, request: Message) -> Message:
        try:
            return self._answer(request)
        except Exception as error:
            return {"error": self.mask(f"{type(error).__name__}: {error}")}

    def _emit(self, lines: bytes) -> None:
        for line in lines.splitlines():
            self._logger.info("%s", line.decode(errors="replace"))

    def _answer(self, request: Message) -> Message:
        match request:
            case {"get_variable": key}:
                if (text := Variable.get(key, default=None)) is not None:
                    self._masker.add_variable(key, str(text))
                    return {"variable": str(text)}
            case {"get_connection": conn_id}:
                return {"connection": self._connection(conn_id)}
            case {"get_xcom": wanted}:
                return {"value": self._xcom(wanted["task_id"], wanted["key"], wanted.get("map_index"))}
            case {"set_xcom": xcom}:
                self._instance.xcom_push(xcom["key"], json.loads(xcom["value"] or payload.NULL))
            case {"mask_secret": secret}:
                self._masker.add(secret)
                mask_secret(secret)
            case {"extension": question}:
                return {"value": self._answer_airflow(question)}
            case _:
                raise ValueError("this coordinator does not know that request")
        return {}

    def _connection(self, conn_id: str) -> Message | None:
        try:
            connection = Connection.get(conn_id)
        except AirflowNotFoundException:
            return None
        extra = connection.extra_dejson
        self._masker.add(connection.password or "")
        self._masker.add_named("", extra)
        names = ("conn_id", "conn_type", "host", "schema", "login", "password", "port")
        return {name: getattr(connection, name) for name in names} | {"extra": payload.dump(extra)}

    def _xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        producer = self._instance.task.dag.task_dict.get(task_id)
        if map_index is None and producer and producer.get_needs_expansion():
            return plain_json(self._across(task_id, key))
        value = self._instance.xcom_pull(task_id, key=key, map_indexes=-1 if map_index is None else map_index)
        return None if value is None else plain_json(value)

    def _across(self, task_id: str, key: str) -> Any:
        instance = self._instance
        return XCom.get_all(key=key, dag_id=instance.dag_id, task_id=task_id, run_id=instance.run_id) or []

    def _answer_airflow(self, question: bytes) -> bytes | None:
        """For a Python handler that uses Airflow's own classes."""
        from coordinator.hosts import airflow_messages

        match airflow_messages.unpack(question):
            case airflow_messages.SetVariable(key, None):
                Variable.delete(key)
            case airflow_messages.SetVariable(key, value):
                Variable.set(key, value)
            case _:
                raise ValueError("a handler cannot ask that of Airflow")
        return None
