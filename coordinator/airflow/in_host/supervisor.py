"""Answers Airflow's task runner in place of its supervisor and API server, by asking the coordinator."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from coordinator.airflow.compat.comms import Body, error_reply
from coordinator.airflow.in_host.assets import AssetAnswers
from coordinator.airflow.in_host.given import CALL_FIELDS
from coordinator.airflow.in_host.history import HistoryAnswers
from coordinator.airflow.in_host.questions import ask
from coordinator.airflow.in_host.request_fields import not_understood
from coordinator.hosts import airflow_messages
from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.run import NotedArgument
from coordinator.readers.config.environment import sensitive_names
from handler_sdk._extension import Channel, encode_xcom

_BRANCH_KEY = "skipmixin_key"
_WORD = re.compile("XCom|TI|DR|HITL|[A-Z][a-z]*")
_STATE_PREFIX = "state of "


class Unsupported(Exception):
    def __init__(self, feature: str) -> None:
        super().__init__(f"the local runner does not support {feature}; run this task on Airflow")


class Supervisor:
    """One for each try. `task` and `job` are None for a handler that uses Airflow's hooks.

    A message is answered by the method that has its name, here or in the answers about history and assets.
    One that needs no answer has none. `request_fields` lists them all.
    """

    def __init__(self, channel: Channel, task: Any = None, job: airflow_messages.RunOperator | None = None) -> None:
        self.refusal: Unsupported | None = None
        self.question: Body = {}
        """What the task last asked a person."""
        self.arguments: dict[str, NotedArgument] | None = None
        """What the task was given, once its fields are rendered."""
        self.history = HistoryAnswers(channel)
        self._assets = AssetAnswers(channel, task)
        self._channel = channel
        self._task = task
        self._job = job
        self._name: str | None = None
        self._known_xcoms = {(task_id, -1, key): text for task_id, key, text in job.known_xcoms} if job else {}
        self._lists: dict[airflow_messages.ListXComs, list[Any]] = {}

    def answer(self, message: Body) -> Body | None:
        kind = message["type"]
        try:
            if part := not_understood(message):
                raise Unsupported(part)
            self._note_name(message.get("rendered_map_index"))
            for answers in (self, self.history, self._assets):
                serve: Callable[[Body], Body | None] | None = getattr(answers, f"_{_snake_case(kind)}", None)
                if serve:
                    return serve(message)
            return None
        except (Unsupported, RuntimeError, ValueError, re.error) as error:
            self.refusal = error if isinstance(error, Unsupported) else self.refusal
            return error_reply("GENERIC_ERROR", str(error))

    def count_instances(self, task_id: str) -> int:
        return int(self._ask(airflow_messages.CountInstances(task_id)))

    def _set_rendered_fields(self, message: Body) -> None:
        noted = CALL_FIELDS if self.arguments else ()
        fields = {name: value for name, value in message["rendered_fields"].items() if name not in noted}
        self._channel.tell(airflow_messages.encode(airflow_messages.NoteFields(fields, self.arguments)))

    def _note_name(self, name: str | None) -> None:
        """A mapped instance's name comes with how it ended, and on some releases also before."""
        if name not in (None, self._name):
            self._name = name
            self._ask(airflow_messages.NameInstance(str(name)))

    def _create_hitl_detail_payload(self, message: Body) -> Body:
        self.question = message
        return message | {"type": "HITLDetailRequestResult"}

    def _get_xcom(self, message: Body) -> Body:
        map_index = -1 if message["map_index"] is None else message["map_index"]
        if not self._is_of_this_run(message):
            value = next(iter(self.history.xcoms(message, map_index)), None)
        elif message.get("previous_iteration"):
            value = next(iter(self._list(message)), None)
        elif text := self._known_xcoms.get((message["task_id"], map_index, message["key"])):
            value = json.loads(text)
        else:
            value = self._channel.get_xcom(message["task_id"], message["key"], map_index)
        return {"type": "XComResult", "key": message["key"], "value": value}

    def _get_xcom_count(self, message: Body) -> Body:
        return {"type": "XComCountResponse", "len": len(self._list(message))}

    def _get_xcom_sequence_item(self, message: Body) -> Body:
        items, offset = self._list(message), message["offset"]
        if not -len(items) <= offset < len(items):
            return error_reply("XCOM_NOT_FOUND", f"there is no item {offset}")
        return {"type": "XComSequenceIndexResult", "root": items[offset]}

    def _get_xcom_sequence_slice(self, message: Body) -> Body:
        # `xcom_pull` asks this way too, and may be polling.
        self._lists.pop(_list_question(message), None)
        items = self._list(message)[message["start"] : message["stop"] : message["step"]]
        return {"type": "XComSequenceSliceResult", "root": items}

    def _set_xcom(self, message: Body) -> None:
        self._require_own(message)
        key, text = message["key"], encode_xcom(message["key"], message["value"])
        if key == RETURN_VALUE and self._cannot_be_refused(text):
            self._channel.tell(airflow_messages.encode(airflow_messages.KeepResult(text.decode())))
        else:
            self._channel.set_xcom(key, text)
        if key == _BRANCH_KEY and self._task and self._channel.facts["map_index"] >= 0:
            self._ask(airflow_messages.SkipTasks(_skipped_by_mapped(self._task, message["value"])))

    def _delete_xcom(self, message: Body) -> None:
        self._require_own(message)
        self._channel.set_xcom(message["key"], payload.NULL)

    def _get_ti_count(self, message: Body) -> Body:
        facts = self._channel.facts
        is_own = message["dag_id"] == facts["dag_id"] and message["run_ids"] == [facts["run_id"]]
        is_plain = not any(message[name] for name in ("states", "task_group_id")) and message["map_index"] is None
        if not (is_own and is_plain and message["task_ids"]):
            return {"type": "TICount", "count": self.history.count_instances(message)}
        return {"type": "TICount", "count": sum(map(self.count_instances, message["task_ids"]))}

    def _skip_downstream_tasks(self, message: Body) -> None:
        self._ask(
            airflow_messages.SkipTasks(tuple(task if isinstance(task, str) else task[0] for task in message["tasks"]))
        )

    def _succeed_task(self, message: Body) -> None:
        if (decision := message.get("loop_decision")) and not decision["stop"]:
            self._ask(airflow_messages.ContinueLoop())
        self._assets.note_success(message)

    def _retry_task(self, message: Body) -> None:
        if (seconds := message.get("retry_delay_seconds")) is not None:
            self._ask(airflow_messages.Reschedule(datetime.now(UTC) + timedelta(seconds=seconds)))

    def _reschedule_task(self, message: Body) -> None:
        self._ask(airflow_messages.Reschedule(datetime.fromtimestamp(message["reschedule_date"].timestamp(), UTC)))

    def _get_task_reschedule_start_date(self, message: Body) -> Body:
        return {"type": "TaskRescheduleStartDate", "start_date": self._job and self._job.first_start}

    def _get_variable(self, message: Body) -> Body:
        if (value := self._channel.get_variable(message["key"])) is None:
            return error_reply("VARIABLE_NOT_FOUND", f"there is no variable `{message['key']}`")
        return {"type": "VariableResult", "key": message["key"], "value": value}

    def _get_variable_keys(self, message: Body) -> Body:
        keys = [key for key in self._ask(airflow_messages.ListVariables()) if not key.startswith(_STATE_PREFIX)]
        keys = [key for key in keys if key.startswith(message["prefix"] or "")]
        page = keys[message["offset"] :][: message["limit"]]
        return {"type": "VariableKeysResult", "keys": page, "total_entries": len(keys)}

    def _put_variable(self, message: Body) -> None:
        self._ask(airflow_messages.SetVariable(message["key"], message["value"]))

    def _delete_variable(self, message: Body) -> Body:
        self._ask(airflow_messages.SetVariable(message["key"], None))
        return {"type": "OKResponse", "ok": True}

    def _get_connection(self, message: Body) -> Body:
        if (parts := self._channel.get_connection(message["conn_id"])) is None:
            return error_reply("CONNECTION_NOT_FOUND", f"there is no connection `{message['conn_id']}`")
        absent = dict.fromkeys(("host", "schema", "login", "password", "port"))
        return {"type": "ConnectionResult", "conn_type": "generic", **absent, **parts}

    def _mask_secret(self, message: Body) -> None:
        for secret in sensitive_names().texts_to_mask(message["name"], message["value"]):
            self._channel.mask_secret(secret)

    def _get_task_state_store(self, message: Body) -> Body:
        if (value := self._state().get(message["key"])) is None:
            return error_reply("TASK_STORE_NOT_FOUND", f"the task has stored nothing under `{message['key']}`")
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
        facts, iteration = self._channel.facts, self._job.run.iteration if self._job else 0
        return f"{_STATE_PREFIX}{facts['task_id']}[{facts['map_index']}]" + f"#{iteration}" * bool(iteration)

    def _list(self, message: Body) -> list[Any]:
        """Kept, because a task iterates over a mapped result with one message for each item."""
        if not self._is_of_this_run(message):
            return self.history.xcoms(message, None)
        if (wanted := _list_question(message)) not in self._lists:
            self._lists[wanted] = self._ask(wanted)
        return self._lists[wanted]

    def _cannot_be_refused(self, text: bytes) -> bool:
        return self._job is not None and payload.is_simple(text) and not payload.over_limit(text, self._job.limits)

    def _is_of_this_run(self, message: Body) -> bool:
        is_own = all(message[name] == self._channel.facts[name] for name in ("dag_id", "run_id"))
        return is_own and not message.get("include_prior_dates")

    def _require_own(self, message: Body) -> None:
        if not self._is_of_this_run(message):
            raise Unsupported("changing the XComs of other Dags or runs")

    def _ask(self, question: airflow_messages.Question) -> Any:
        return ask(self._channel, question)


def _list_question(message: Body) -> airflow_messages.ListXComs:
    return airflow_messages.ListXComs(message["task_id"], message["key"], bool(message.get("previous_iteration")))


def _skipped_by_mapped(task: Any, choice: dict[str, list[str]]) -> tuple[str, ...]:
    """A mapped branch gives no other sign of its choice, which reaches only its own group and the tasks next to it."""
    next_to_it, group = task.downstream_task_ids, task.get_closest_mapped_task_group()
    reach = next_to_it | {member.task_id for member in group.iter_tasks()} if group else next_to_it
    skipped = next_to_it - set(choice["followed"]) if "followed" in choice else reach & set(choice["skipped"])
    return tuple(sorted(skipped)) if task.inherits_from_skipmixin else ()


def _snake_case(name: str) -> str:
    return "_".join(_WORD.findall(name)).lower()
