"""Answers what Airflow's task runner asks about other runs, from the local history, and starts runs for it."""

from datetime import datetime
from typing import Any

from coordinator.airflow.compat.comms import Body, error_reply, fitted
from coordinator.airflow.compat.releases import release
from coordinator.airflow.in_host.assets import triggering_event
from coordinator.airflow.in_host.questions import ask
from coordinator.hosts import airflow_messages
from coordinator.hosts.airflow_messages import FoundInstance, FoundRun
from coordinator.model.run import Run
from handler_sdk._extension import Channel, Facts


def own_run(facts: Facts, details: airflow_messages.RunDetails) -> Body:
    """The fields of Airflow's `DagRun` for the run of a try."""
    fields = {
        **{name: facts[name] for name in ("dag_id", "run_id", "conf")},
        **{name: facts.get(name) or None for name in ("logical_date", "data_interval_start", "data_interval_end")},
        "run_after": details.run_after,
        "start_date": details.started,
        "end_date": None,
        "run_type": _run_type(details.run_type),
        "state": "running",
        "consumed_asset_events": list(map(triggering_event, details.asset_events)),
        "partition_key": None,
    }
    return fitted("DagRun", fields)


class HistoryAnswers:
    def __init__(self, channel: Channel) -> None:
        self.trouble: str | None = None
        """What went wrong with a run that the task triggered. Airflow then fails the task and raises nothing."""
        self._channel = channel

    def xcoms(self, message: Body, map_index: int | None) -> list[Any]:
        ids = (message[name] for name in ("dag_id", "run_id", "task_id", "key"))
        question = airflow_messages.FindXComs(*ids, map_index, bool(message.get("include_prior_dates")))  # type: ignore[call-arg]
        return list(ask(self._channel, question))

    def count_instances(self, message: Body) -> int:
        states = message["states"]
        return sum(not states or (instance.state or "null") in states for _, instance in self._instances(message))

    def _get_task_states(self, message: Body) -> Body:
        states: dict[str, dict[str, str | None]] = {}
        for run, instance in self._instances(message):
            name = instance.task_id if instance.map_index < 0 else f"{instance.task_id}_{instance.map_index}"
            states.setdefault(run.run_id, {})[name] = instance.state
        return {"type": "TaskStatesResult", "task_states": states}

    def _get_task_breadcrumbs(self, message: Body) -> Body:
        question = airflow_messages.FindRuns(message["dag_id"], [message["run_id"]], with_instances=True)
        crumbs = [
            {"task_id": each.task_id, "map_index": each.map_index, "state": each.state, "duration": _duration(each)}
            for found in self._find(question)
            for each in found.instances
            if each.ended
        ]
        return {"type": "TaskBreadcrumbsResult", "breadcrumbs": crumbs}

    def _get_dr_count(self, message: Body) -> Body:
        runs = self._find(airflow_messages.FindRuns(message["dag_id"], message["run_ids"], _dates(message)))
        states = message["states"]
        return {"type": "DRCount", "count": sum(not states or found.run.state in states for found in runs)}

    def _get_dag_run(self, message: Body) -> Body:
        return {"type": "DagRunResult", **_dag_run(self._run(message))}

    def _get_dag_run_state(self, message: Body) -> Body:
        run = self._run(message)
        self.trouble = f"the run `{run.run_id}` of Dag `{run.dag_id}` ended in the state `{run.state}`"
        return {"type": "DagRunStateResult", "state": run.state}

    def _get_dag(self, message: Body) -> Body:
        unknown = dict.fromkeys(("bundle_name", "bundle_version", "relative_fileloc", "owners", "next_dagrun"))
        return {"type": "DagResult", "dag_id": message["dag_id"], "is_paused": False, "tags": [], **unknown}

    def _get_previous_dag_run(self, message: Body) -> Body:
        found = self._earlier(message["dag_id"], message["logical_date"], message["state"])
        return {"type": "PreviousDagRunResult", "dag_run": found and _dag_run(found.run)}

    def _get_prev_successful_dag_run(self, message: Body) -> Body:
        facts = self._channel.facts
        found = self._earlier(facts["dag_id"], facts["logical_date"], "success") if facts.get("logical_date") else None
        run = _dag_run(found.run) if found else {}
        dates = {name: run.get(name) for name in ("data_interval_start", "data_interval_end", "start_date", "end_date")}
        return {"type": "PrevSuccessfulDagRunResult", **dates}

    def _get_previous_ti(self, message: Body) -> Body:
        wanted = (message[name] for name in ("dag_id", "logical_date", "state", "task_id", "map_index"))
        if not (found := self._earlier(*wanted)):
            return {"type": "PreviousTIResult"}
        [instance] = found.instances
        fields = {
            **{name: getattr(instance, name) for name in ("task_id", "map_index", "state", "try_number")},
            **{name: getattr(found.run, name) for name in ("dag_id", "run_id", "logical_date")},
            "start_date": instance.started,
            "end_date": instance.ended,
            "duration": _duration(instance),
        }
        return {"type": "PreviousTIResult", "task_instance": fields}

    def _trigger_dag_run(self, message: Body) -> Body:
        dag_id, run_id = message["dag_id"], message["run_id"]
        dates = _moment(message["logical_date"]), _moment(message.get("run_after"))
        question = airflow_messages.TriggerRun(dag_id, run_id, *dates, message["conf"] or {}, message["reset_dag_run"])
        if ask(self._channel, question):
            return {"type": "OKResponse", "ok": True}
        self.trouble = f"Dag `{dag_id}` already has a run `{run_id}`; `reset_dag_run=True` would run it again"
        return error_reply("DAGRUN_ALREADY_EXISTS", self.trouble)

    def _run(self, message: Body) -> Run:
        for found in self._find(airflow_messages.FindRuns(message["dag_id"], [message["run_id"]])):
            return found.run
        raise ValueError(f"Dag `{message['dag_id']}` has no run `{message['run_id']}`")

    def _instances(self, message: Body) -> list[tuple[Run, FoundInstance]]:
        tasks = message["task_ids"], message["task_group_id"]
        question = airflow_messages.FindRuns(message["dag_id"], message["run_ids"], _dates(message), True, *tasks)
        pairs = ((found.run, instance) for found in self._find(question) for instance in found.instances)
        return [(run, instance) for run, instance in pairs if message["map_index"] in (None, instance.map_index)]

    def _find(self, question: airflow_messages.FindRuns) -> list[FoundRun]:
        return list(ask(self._channel, question, list[FoundRun]))

    def _earlier(self, dag_id: str, before: Any, *filters: Any) -> FoundRun | None:
        question = airflow_messages.FindEarlierRun(dag_id, _moment(before), *filters)
        found: FoundRun | None = ask(self._channel, question, FoundRun | None)
        return found


def _run_type(ours: str) -> str:
    return release.triggered_run_type if ours == "operator_triggered" else ours


def _dag_run(run: Run) -> Body:
    fields = {
        **{name: getattr(run, name) for name in ("dag_id", "run_id", "run_after", "state", "conf")},
        "run_type": _run_type(run.run_type),
        "logical_date": run.logical_date or None,
        "data_interval_start": run.data_interval[0] or None,
        "data_interval_end": run.data_interval[1] or None,
        "start_date": run.started,
        "end_date": run.ended,
        "consumed_asset_events": list(map(triggering_event, run.asset_events)),
        "partition_key": None,
    }
    return fitted("DagRun", fields)


def _dates(message: Body) -> list[datetime] | None:
    return [moment for given in message["logical_dates"] or () if (moment := _moment(given))] or None


def _moment(given: datetime | str | None) -> datetime | None:
    """As the standard library's class, which Airflow's dates are not."""
    return datetime.fromisoformat(given if isinstance(given, str) else given.isoformat()) if given else None


def _duration(instance: FoundInstance) -> float | None:
    return instance.ended - instance.started if instance.started and instance.ended else None
