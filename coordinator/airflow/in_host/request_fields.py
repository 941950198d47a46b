"""The requests of Airflow's task runner that we understand, and their fields.

A later Airflow may add a filter or an option to one. To answer as if it were not there would give a wrong result, so a
request that sets any other field is refused.
"""

from coordinator.airflow.compat import comms
from coordinator.airflow.compat.comms import Body

_XCOM = "dag_id run_id task_id key"
_XCOM_READ = f"{_XCOM} previous_iteration"
_EVENT_FILTERS = "after before limit ascending extra partition_key partition_key_regexp_pattern"
_INSTANCE_FILTERS = "dag_id run_ids logical_dates task_ids task_group_id map_index"
_ENDING = "state end_date rendered_map_index"
_READ = {
    "AwaitInputTask": "state timeout next_method next_kwargs rendered_map_index",
    "ClearAssetStateStoreByName": "name",
    "ClearAssetStateStoreByUri": "uri",
    "ClearTaskStateStore": "",
    "CreateHITLDetailPayload": "options subject defaults params",
    "DeferTask": "state classpath trigger_kwargs trigger_timeout next_method next_kwargs rendered_map_index",
    "DeleteAssetStateStoreByName": "name key",
    "DeleteAssetStateStoreByUri": "uri key",
    "DeleteTaskStateStore": "key",
    "DeleteVariable": "key",
    "DeleteXCom": f"{_XCOM} map_index",
    "GetAssetByName": "name",
    "GetAssetByUri": "uri",
    "GetAssetEventByAsset": f"name uri {_EVENT_FILTERS}",
    "GetAssetEventByAssetAlias": f"alias_name {_EVENT_FILTERS}",
    "GetAssetStateStoreByName": "name key",
    "GetAssetStateStoreByUri": "uri key",
    "GetAssetsByAlias": "alias_name",
    "GetConnection": "conn_id",
    "GetDRCount": "dag_id run_ids logical_dates states",
    "GetDag": "dag_id",
    "GetDagRun": "dag_id run_id",
    "GetDagRunState": "dag_id run_id",
    "GetPrevSuccessfulDagRun": "",
    "GetPreviousDagRun": "dag_id logical_date state",
    "GetPreviousTI": "dag_id task_id logical_date map_index state",
    "GetTICount": f"{_INSTANCE_FILTERS} states",
    "GetTaskBreadcrumbs": "dag_id run_id",
    "GetTaskRescheduleStartDate": "try_number",
    "GetTaskStateStore": "key",
    "GetTaskStates": _INSTANCE_FILTERS,
    "GetVariable": "key",
    "GetVariableKeys": "prefix limit offset",
    "GetXCom": f"{_XCOM_READ} map_index include_prior_dates",
    "GetXComCount": _XCOM_READ,
    "GetXComSequenceItem": f"{_XCOM_READ} offset",
    "GetXComSequenceSlice": f"{_XCOM_READ} start stop step include_prior_dates",
    "MaskSecret": "name value",
    "PutVariable": "key value",
    "RescheduleTask": "state end_date reschedule_date",
    "RetryTask": f"{_ENDING} retry_delay_seconds",
    "SetAssetStateStoreByName": "name key value",
    "SetAssetStateStoreByUri": "uri key value",
    "SetExecutionTimeout": "timeout_seconds",
    "SetRenderedFields": "rendered_fields",
    "SetRenderedMapIndex": "rendered_map_index",
    "SetTaskStateStore": "key value",
    "SetXCom": f"{_XCOM} map_index value mapped_length",
    "SkipDownstreamTasks": "tasks",
    "SucceedTask": f"{_ENDING} task_outlets outlet_events loop_decision",
    "TaskState": _ENDING,
    "TriggerDagRun": "dag_id run_id logical_date run_after conf reset_dag_run",
    "UpdateDagRunNote": "",
    "ValidateInletsAndOutlets": "",
}
_WITHOUT_EFFECT = {
    "CreateHITLDetailPayload": "body multiple assigned_users",
    "DeferTask": "queue",
    "PutVariable": "description",
    "RetryTask": "retry_reason",
    "SetTaskStateStore": "expires_at",
    "SetXCom": "dag_result",
    "TaskState": "retry_reason loop_decision",
    "TriggerDagRun": "note",
    "UpdateDagRunNote": "note",
}
"""These concern Airflow's UI, its triggerers or its clean-up, and change nothing that a task can see."""
_KNOWN = {
    kind: {"type", "ti_id", *read.split(), *_WITHOUT_EFFECT.get(kind, "").split()} for kind, read in _READ.items()
}
_OF_OUTLET_EVENTS = {"dest_asset_key", "dest_asset_extra", "extra", "partition_key", "source_alias_name"}


def not_understood(message: Body) -> str | None:
    """Names the request if it is unknown, or else a field that it sets and that we do not read."""
    if (kind := message["type"]) not in _KNOWN:
        return f"Airflow's request `{kind}`"
    unread = [name for name in message.keys() - _KNOWN[kind] if message[name] != comms.default_of(kind, name)]
    for event in message.get("outlet_events") or ():
        unread += (f"outlet_events.{name}" for name in event.keys() - _OF_OUTLET_EVENTS if event[name])
    return f"the field `{min(unread)}` of Airflow's request `{kind}`" if unread else None
