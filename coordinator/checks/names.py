"""Suggestions for a task's id, and for the names that Airflow 3 took out of the context."""

from collections.abc import Collection

from coordinator.model.wording import Suggestion, did_you_mean, listed

HANDLER_KEYS = (
    *("conn", "dag", "dag_run", "data_interval_end", "data_interval_start", "ds", "ds_nodash", "logical_date"),
    *("params", "run_id", "task", "task_instance", "task_instance_key_str", "ti", "try_number", "ts", "ts_nodash"),
    *("ts_nodash_with_tz", "var"),
)
"""The keys of a handler's context."""
_RENAMED = {
    "execution_date": "logical_date",
    "prev_execution_date_success": "prev_data_interval_start_success",
    "triggering_dataset_events": "triggering_asset_events",
}
_WITHOUT_A_TWIN = {
    "conf": "a run's own settings are in `dag_run.conf` and `params`",
    "next_execution_date": "`data_interval_end` is the nearest",
    "next_ds": "format `data_interval_end`",
    "next_ds_nodash": "format `data_interval_end`",
    "prev_execution_date": "`prev_data_interval_start_success` is the nearest",
    "prev_ds": "work it out from `logical_date`",
    "prev_ds_nodash": "work it out from `logical_date`",
    "tomorrow_ds": "add a day to `logical_date`",
    "tomorrow_ds_nodash": "add a day to `logical_date`",
    "yesterday_ds": "take a day from `logical_date`",
    "yesterday_ds_nodash": "take a day from `logical_date`",
}


def instead_of_removed(name: str) -> str | None:
    """What to use in place of a key that Airflow 2's context had. None for any other name."""
    if new := _RENAMED.get(name):
        return Suggestion.of(f"use `{new}`", name, new, is_certain=name != "prev_execution_date_success")
    return _WITHOUT_A_TWIN.get(name)


def task_meant(name: str, task_ids: Collection[str]) -> str | None:
    """A hint for an id that no task has."""
    grouped = [task_id for task_id in task_ids if task_id.endswith(f".{name}")]
    if len(grouped) == 1:
        hint = f"a task's id starts with its group's: did you mean `{grouped[0]}`?"
        return Suggestion.of(hint, name, grouped[0], is_certain=True)
    if grouped:
        return f"a task's id starts with its group's, as in {listed(grouped)}"
    return did_you_mean(name, task_ids)


def is_typo_hint(hint: str | None) -> bool:
    return isinstance(hint, Suggestion) and hint.is_certain
