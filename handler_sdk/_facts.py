"""What the coordinator tells a try about itself."""

from typing import Any, TypedDict


class Facts(TypedDict):
    """The protocol's `Context`, with its JSON decoded."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    try_number: int
    retries: int
    logical_date: str
    data_interval_start: str
    data_interval_end: str
    params: dict[str, Any]
    conf: dict[str, Any]
    traceparent: str
