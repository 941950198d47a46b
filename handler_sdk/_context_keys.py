"""The names of Airflow's context."""

CONTEXT_KEYS = frozenset(
    """
    asset_state_store conn dag dag_run data_interval_end data_interval_start ds ds_nodash exception
    expanded_ti_count inlet_events inlets logical_date macros map_index_template outlet_events outlets params
    partition_date partition_key prev_data_interval_end_success prev_data_interval_start_success
    prev_end_date_success prev_start_date_success reason run_id task task_instance task_instance_key_str
    task_reschedule_count task_state_store templates_dict test_mode ti triggering_asset_events try_number
    ts ts_nodash ts_nodash_with_tz var
    """.split()  # noqa: SIM905
)
"""Every key that Airflow's context can have. None may be the name of an argument."""
