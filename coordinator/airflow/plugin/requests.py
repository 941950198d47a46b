"""Serves one try from inside an Airflow task: its log, variables, connections and XComs are Airflow's."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from airflow.sdk import Connection, Variable, serde
from airflow.sdk.exceptions import AirflowNotFoundException
from airflow.sdk.log import mask_secret

from coordinator.airflow.compat import core
from coordinator.airflow.compat.releases import release
from coordinator.airflow.plugin.files import ObjectFiles
from coordinator.hosts import airflow_messages
from coordinator.model import connection, payload
from coordinator.model.masking import MaskedLines
from coordinator.model.payload import Payload
from coordinator.readers.config.environment import masker_for

_TABLE_LIBRARIES = ("pandas", "polars", "pyarrow")
"""Airflow's own XComs can hold a pandas frame, and those of a custom backend any table."""


def plain_json(value: Any, files: ObjectFiles | None = None) -> bytes:
    """What a handler gets for a value from an XCom backend. Raises TypeError or ValueError if it has no such form."""

    def simplify(part: Any) -> Any:
        # The results of a mapped task are a lazy sequence.
        if isinstance(part, Sequence) and not isinstance(part, bytes):
            return list(part)
        if isinstance(part, datetime):
            return part.isoformat()
        if files and type(part).__module__.partition(".")[0] in _TABLE_LIBRARIES:
            part = files.send(part)
        return serde.serialize(part)

    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=simplify)
    return payload.untag(text.encode(errors="backslashreplace"))


def _has_many_results(producer: Any, reader: Any) -> bool:
    """Those of a mapped task's instances, or of the iterations of a loop that the reader is not in."""
    return bool(producer.get_needs_expansion()) or release.loop_of(producer) not in (None, release.loop_of(reader))


class AirflowServices:
    """The `Services` of a try. Airflow masks whole messages; ours also catches a secret that spans lines."""

    def __init__(self, instance: Any, logger: Any, files: ObjectFiles) -> None:
        self.masker = masker_for()
        self.files = files
        self._instance = instance
        self._logger = logger
        self._lines = MaskedLines(self.masker)

    def log(self, chunk: bytes) -> None:
        self._emit(self._lines.feed(chunk))

    def say(self, line: str) -> None:
        """A line of our own for the task's log."""
        self.log(f"{line}\n".encode())

    def warn(self, text: str) -> None:
        self._logger.warning("%s", self.masker.mask(text))

    def learn_secrets(self, context: Any, arguments: Mapping[str, Payload]) -> None:
        """Those that the try is started with."""
        self.masker.add_named("", [dict(context["params"]), context["dag_run"].conf])
        for name, argument in arguments.items():
            self.masker.add_json(name, argument.text)

    def flush(self) -> None:
        self._emit(self._lines.finish())

    def get_variable(self, key: str) -> str | None:
        value = Variable.get(key, default=None)
        return None if value is None else str(value)

    def get_connection(self, conn_id: str) -> connection.Connection | None:
        try:
            found = Connection.get(conn_id)
        except AirflowNotFoundException:
            return None
        names = ("conn_id", "conn_type", "host", "schema", "login", "password", "port")
        return connection.Connection(**{name: getattr(found, name) for name in names}, extra=found.extra_dejson)

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None:
        instance = self._instance
        producer = instance.task.dag.task_dict.get(task_id)
        if map_index is None and producer and _has_many_results(producer, instance.task):
            values = core.XCom.get_all(key=key, dag_id=instance.dag_id, task_id=task_id, run_id=instance.run_id)
            return plain_json(values or [], self.files)
        value = instance.xcom_pull(task_id, key=key, map_indexes=-1 if map_index is None else map_index)
        return None if value is None else plain_json(value, self.files)

    def set_xcom(self, key: str, value: bytes) -> None:
        self._instance.xcom_push(key, json.loads(value))

    def mask_secret(self, secret: str) -> None:
        mask_secret(secret)

    def answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        match question:
            case airflow_messages.SetVariable(key, None):
                Variable.delete(key)
            case airflow_messages.SetVariable(key, value):
                Variable.set(key, value)
            case _:
                raise ValueError("a handler cannot ask that of Airflow")
        return None

    def _emit(self, lines: bytes) -> None:
        for line in lines.splitlines():
            self._logger.info("%s", line.decode(errors="replace"))
