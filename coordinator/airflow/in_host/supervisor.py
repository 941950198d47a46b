"""Answers Airflow's task runner in place of its supervisor and API server, by asking the coordinator."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from coordinator.airflow.compat.sdk import Body
from coordinator.hosts import airflow_messages
from coordinator.model.masking import texts_under
from handler_sdk._extension import Channel

_BRANCH_KEY = "skipmixin_key"
_NOTHING_TO_DO = {
    "DeferTask",
    "SetExecutionTimeout",
    "SetRenderedFields",
    "SetRenderedMapIndex",
    "SucceedTask",
    "TaskState",
    "UpdateDagRunNote",
}
_NO_HISTORY: dict[str, Body] = {
    "GetPrevSuccessfulDagRun": {"type": "PrevSuccessfulDagRunResult"},
    "GetPreviousDagRun": {"type": "PreviousDagRunResult"},
    "GetPreviousTI": {"type": "PreviousTIResult"},
}
"""Each local run is treated as its Dag's first."""
_UNSUPPORTED = {
    "Asset": "assets",
    "TriggerDagRun": "triggering other Dags",
    "HITL|AwaitInput": "waiting for a person's input",
    "VariableKeys": "listing variables",
    "": "looking at other Dags, runs or task states",
}
"""By a pattern for the name of the message."""


class Unsupported(Exception):
    def __init__(self, feature: str) -> None:
        super().__init__(f"the local runner does not support {feature}; run this task on Airflow")


class Supervisor:
    """One for each try. `task` and `first_start` are None for a handler that uses Airflow's hooks."""

    def __init__(self, channel: Channel, task: Any = None, first_start: datetime | None = None) -> None:
        self.refusal: Unsupported | None = None
        self._channel = channel
        self._task = task
        self._first_start = first_start
        self._lists: dict[tuple[str, str], list[Any]] = {}

    def answer(self, message: Body) -> Body | None:
        kind = message["type"]
        if kind in _NOTHING_TO_DO or kind in _NO_HISTORY:
            return _NO_HISTORY.get(kind)
        serve: Callable[[Body], Body | None] | None = getattr(self, f"_{_snake_case(kind)}", None)
        try:
            if serve is None:
                raise Unsupported(next(name for pattern, name in _UNSUPPORTED.items() if re.search(pattern, kind)))
            return serve(message)
        except (Unsupported, RuntimeError, ValueError) as error:
            self.refusal = error if isinstance(error, Unsupported) else self.refusal
            return _error("GENERIC_ERROR", str(error))

    def _get_xcom(self, message: Body) -> Body:
        task_id, key = self._in_this_run(message)
        map_index = -1 if message["map_index"] is None else message["map_index"]
        return {"type": "XComResult", "key": key, "value": self._channel.get_xcom(task_id, key, map_index)}

    def _get_xcom_count(self, message: Body) -> Body:
        return {"type": "XComCountResponse", "len": len(self._list(message))}

    def _get_xcom_sequence_item(self, message: Body) -> Body:
        items, offset = self._list(message), message["offset"]
        if not -len(items) <= offset < len(items):
            return _error("XCOM_NOT_FOUND", f"there is no item {offset}")
        return {"type": "XComSequenceIndexResult", "root": items[offset]}

    def _get_xcom_sequence_slice(self, message: Body) -> Body:
        # `xcom_pull` asks this way too, and may be polling.
        self._lists.pop(self._in_this_run(message), None)
        items = self._list(message)[message["start"] : message["stop"] : message["step"]]
        return {"type": "XComSequenceSliceResult", "root": items}

    def _set_xcom(self, message: Body) -> None:
        self._in_this_run(message)
        self._channel.set_xcom(message["key"], message["value"])
        if message["key"] == _BRANCH_KEY and self._task and self._channel.facts["map_index"] >= 0:
            self._ask(airflow_messages.SkipTasks(_skipped_by_mapped(self._task, message["value"])))

    def _delete_xcom(self, message: Body) -> None:
        self._in_this_run(message)
        self._channel.set_xcom(message["key"], None)

    def _get_ti_count(self, message: Body) -> Body:
        facts = self._channel.facts
        is_own = message["dag_id"] == facts["dag_id"] and message["run_ids"] == [facts["run_id"]]
        if not is_own or message["states"] or not message["task_ids"]:
            raise Unsupported(_UNSUPPORTED[""])
        return {
            "type": "TICount",
            "count": sum(self._ask(airflow_messages.CountInstances(i)) for i in message["task_ids"]),
        }

    def _skip_downstream_tasks(self, message: Body) -> None:
        self._ask(
            airflow_messages.SkipTasks(tuple(task if isinstance(task, str) else task[0] for task in message["tasks"]))
        )

    def _retry_task(self, message: Body) -> None:
        if (seconds := message.get("retry_delay_seconds")) is not None:
            self._ask(airflow_messages.Reschedule(datetime.now(UTC) + timedelta(seconds=seconds)))

    def _reschedule_task(self, message: Body) -> None:
        self._ask(airflow_messages.Reschedule(datetime.fromtimestamp(message["reschedule_date"].timestamp(), UTC)))

    def _get_task_reschedule_start_date(self, message: Body) -> Body:
        return {"type": "TaskRescheduleStartDate", "start_date": self._first_start}

    def _get_variable(self, message: Body) -> Body:
        if (value := self._channel.get_variable(message["key"])) is None:
            return _error("VARIABLE_NOT_FOUND", f"there is no variable `{message['key']}`")
        return {"type": "VariableResult", "key": message["key"], "value": value}

    def _put_variable(self, message: Body) -> None:
        self._ask(airflow_messages.SetVariable(message["key"], message["value"]))

    def _delete_variable(self, message: Body) -> Body:
        self._ask(airflow_messages.SetVariable(message["key"], None))
        return {"type": "OKResponse", "ok": True}

    def _get_connection(self, message: Body) -> Body:
        if (parts := self._channel.get_connection(message["conn_id"])) is None:
            return _error("CONNECTION_NOT_FOUND", f"there is no connection `{message['conn_id']}`")
        absent = dict.fromkeys(("host", "schema", "login", "password", "port"))
        return {"type": "ConnectionResult", "conn_type": "generic", **absent, **parts}

    def _mask_secret(self, message: Body) -> None:
        for secret in texts_under(message["name"] or "", message["value"], is_secret=message["name"] is None):
            self._channel.mask_secret(secret)

    def _validate_inlets_and_outlets(self, message: Body) -> Body:
        if self._task and self._task.outlets:
            self._ask(
                airflow_messages.Ignored(
                    "its `outlets` are not updated, because the local runner does not support assets"
                )
            )
        return {"type": "InactiveAssetsResult", "inactive_assets": []}

    def _get_task_state_store(self, message: Body) -> Body:
        if (value := self._state().get(message["key"])) is None:
            return _error("TASK_STORE_NOT_FOUND", f"the task has stored nothing under `{message['key']}`")
        return {"type": "TaskStateStoreResult", "value": value}

    def _set_task_state_store(self, message: Body) -> None:
        self._save_state(self._state() | {message["key"]: message.get("value")})

    _delete_task_state_store = _set_task_state_store

    def _clear_task_state_store(self, message: Body) -> None:
        self._save_state({})

    def _state(self) -> dict[str, Any]:
        return dict(json.loads(self._channel.get_variable(self._state_key()) or "{}"))

    def _save_state(self, state: dict[str, Any]) -> None:
        self._ask(airflow_messages.SetVariable(self._state_key(), json.dumps(state)))

    def _state_key(self) -> str:
        """It must outlast a try, as the run's variables do."""
        return f"state of {self._channel.facts['task_id']}[{self._channel.facts['map_index']}]"

    def _list(self, message: Body) -> list[Any]:
        """Kept, because a task iterates over a mapped result with one message for each item."""
        if (wanted := self._in_this_run(message)) not in self._lists:
            self._lists[wanted] = self._ask(airflow_messages.ListXComs(*wanted))
        return self._lists[wanted]

    def _in_this_run(self, message: Body) -> tuple[str, str]:
        if any(message[name] != self._channel.facts[name] for name in ("dag_id", "run_id")):
            raise Unsupported("the XComs of other Dags or runs")
        return message["task_id"], message["key"]

    def _ask(self, question: airflow_messages.Question) -> Any:
        return json.loads(self._channel.ask(extension=airflow_messages.encode(question)).get("value") or "null")


def _skipped_by_mapped(task: Any, choice: dict[str, list[str]]) -> tuple[str, ...]:
    """A mapped branch gives no other sign of its choice, which reaches only its own group and the tasks next to it."""
    next_to_it, group = task.downstream_task_ids, task.get_closest_mapped_task_group()
    reach = next_to_it | {member.task_id for member in group.iter_tasks()} if group else next_to_it
    skipped = next_to_it - set(choice["followed"]) if "followed" in choice else reach & set(choice["skipped"])
    return tuple(sorted(skipped)) if task.inherits_from_skipmixin else ()


def _error(kind: str, message: str) -> Body:
    return {"type": "ErrorResponse", "error": kind, "detail": {"message": message}}


def _snake_case(name: str) -> str:
    return "_".join(re.findall("XCom|TI|[A-Z][a-z]*", name)).lower()
