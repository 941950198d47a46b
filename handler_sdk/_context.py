"""The context of a try, under Airflow's key names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from typing import Any

from handler_sdk import _session
from handler_sdk._secrets import Connection, Variable


@dataclass(frozen=True)
class TaskInstance:
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    try_number: int
    max_tries: int

    def xcom_push(self, key: str, value: Any) -> None:
        # Imported late, since it loads pydantic.
        from handler_sdk._codec.values import encode_xcom

        _session.current().set_xcom(key, encode_xcom(key, value))

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        *,
        key: str = "return_value",
        map_indexes: int | None = None,
        default: Any = None,
    ) -> Any:
        """An XCom of a task in this run, by default this one. Several ids, or a mapped task, give a list."""
        if task_ids is None:
            task_ids, map_indexes = self.task_id, self.map_index if map_indexes is None else map_indexes
        if not isinstance(task_ids, str):
            return [self.xcom_pull(one, key=key, map_indexes=map_indexes, default=default) for one in task_ids]
        value = _session.current().get_xcom(task_ids, key, map_indexes)
        from handler_sdk._codec.plain_tasks import open_files

        return default if value is None else open_files(value)


class _Lookup:
    """Makes `conn.warehouse` mean `conn.get("warehouse")`."""

    def __init__(self, get: Callable[..., Any]) -> None:
        self.get = get

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self.get(name)


def get_current_context() -> dict[str, Any]:
    """The running try's context. As in Airflow, a run with no logical date has no keys derived from it.

    One key is not Airflow's: `traceparent`, the W3C trace context of the task's span, or None if it is not traced.
    """
    facts = _session.current().facts
    dag_id, task_id, run_id = facts["dag_id"], facts["task_id"], facts["run_id"]
    ti = TaskInstance(dag_id, task_id, run_id, facts["map_index"], facts["try_number"], facts["retries"])
    dates = {
        "logical_date": _moment(facts["logical_date"]),
        "data_interval_start": _moment(facts["data_interval_start"]),
        "data_interval_end": _moment(facts["data_interval_end"]),
    }
    context = {
        "ti": ti,
        "task_instance": ti,
        "try_number": ti.try_number,
        "run_id": run_id,
        "params": facts["params"],
        "dag": SimpleNamespace(dag_id=dag_id),
        "task": SimpleNamespace(dag_id=dag_id, task_id=task_id, retries=facts["retries"]),
        "dag_run": SimpleNamespace(dag_id=dag_id, run_id=run_id, conf=facts["conf"], **dates),
        "var": {"value": _Lookup(Variable.get), "json": _Lookup(partial(Variable.get, deserialize_json=True))},
        "conn": _Lookup(Connection.get),
        "traceparent": facts["traceparent"] or None,
    }
    if moment := dates["logical_date"]:
        context |= dates | {
            "ds": f"{moment:%Y-%m-%d}",
            "ds_nodash": f"{moment:%Y%m%d}",
            "ts": moment.isoformat(),
            "ts_nodash": f"{moment:%Y%m%dT%H%M%S}",
            "ts_nodash_with_tz": moment.isoformat().replace("-", "").replace(":", ""),
            "task_instance_key_str": f"{dag_id}__{task_id}__{moment:%Y%m%d}",
        }
    return context


def _moment(text: str) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
