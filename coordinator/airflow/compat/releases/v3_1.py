"""How Airflow 3.1 differs from 3.2. Much that is now in the task SDK was still in Airflow's core."""

from typing import Any

from coordinator.airflow.compat.releases import v3_2
from coordinator.airflow.compat.releases.newest import CountInstances, imported


class Release(v3_2.Release):
    configuration = imported("airflow.configuration")
    dag_serializer = imported("airflow.serialization.serialized_objects", "SerializedDAG")
    exceptions = imported("airflow.exceptions")
    plugins = imported("airflow.plugins_manager")
    serde = imported("airflow.serialization.serde")
    _packer = imported("airflow.serialization.serialized_objects", "BaseSerialization")
    noisy_loggers = ("airflow.stats",)

    def timetable_of(self, dag: Any) -> Any:
        return dag.timetable

    def next_run(self, timetable: Any, last: Any, restriction: Any) -> Any:
        return timetable.next_dagrun_info(
            last_automated_data_interval=last and last.data_interval, restriction=restriction
        )

    def mapping_context(self, task: Any, map_index: int, count: CountInstances) -> dict[str, Any]:
        """The server says which instances of each upstream task in a mapped group the task reads."""
        indexes: dict[str, int | list[int]] = {}
        for upstream in task.upstream_list:
            if group := upstream.get_closest_mapped_task_group():
                is_beside = group is task.get_closest_mapped_task_group()
                indexes[upstream.task_id] = map_index if is_beside else list(range(count(upstream.task_id)))
        return {"upstream_map_indexes": indexes}

    def pack(self, arguments: dict[str, Any]) -> Any:
        return self._packer.serialize(arguments)

    def unpack(self, packed: Any) -> dict[str, Any]:
        return dict(self._packer.deserialize(packed)) if packed else {}
