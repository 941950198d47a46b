"""The Python handlers for the conformance suite."""

import contextlib
import logging
import math
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from handler_sdk import (
    Connection,
    FailTask,
    SkipTask,
    Variable,
    get_current_context,
    mask_secret,
    task_handler,
)

DAG = "conformance"
logger = logging.getLogger(__name__)


@dataclass
class Scalars:
    text: str
    count: int
    ratio: float
    flag: bool


@dataclass
class Item:
    name: str
    price: float


@dataclass
class Order:
    id: int
    note: str | None
    items: list[Item]


@dataclass
class Tree:
    name: str
    children: list["Tree"]


@task_handler(dag_id=DAG)
def noop() -> None:
    pass


@task_handler(dag_id=DAG)
def scalars(text: str, count: int, ratio: float, flag: bool) -> Scalars:
    return Scalars(text, count, ratio, flag)


@task_handler(dag_id=DAG)
def echo_list(values: list[int]) -> list[int]:
    return values


@task_handler(dag_id=DAG)
def echo_order(order: Order) -> Order:
    return order


@task_handler(dag_id=DAG)
def echo_tree(tree: Tree) -> Tree:
    return tree


@task_handler(dag_id=DAG)
def echo_any(value: Any) -> Any:
    return value


@task_handler(dag_id=DAG)
def echo_optional(value: str | None = "absent") -> str | None:
    return value


@task_handler(dag_id=DAG)
def repeat(text: str, times: int) -> str:
    return text * times


@task_handler(dag_id=DAG)
def not_a_number() -> Item:
    return Item("tea", math.nan)


@task_handler(dag_id=DAG)
def fail(message: str) -> None:
    raise RuntimeError(message)


@task_handler(dag_id=DAG)
def fail_for_good(message: str) -> None:
    raise FailTask(message)


@task_handler(dag_id=DAG)
def skip(message: str) -> None:
    raise SkipTask(message)


@task_handler(dag_id=DAG)
def crash() -> None:
    os._exit(3)


@task_handler(dag_id=DAG)
def log(text: str, times: int) -> None:
    for _ in range(times):
        logger.info(text)


@task_handler(dag_id=DAG)
def wait() -> None:
    logger.info("waiting")
    time.sleep(600)


@task_handler(dag_id=DAG)
def start_child() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"])
    get_current_context()["ti"].xcom_push("pid", child.pid)
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(600)


@task_handler(dag_id=DAG)
def get_variables(keys: list[str]) -> list[str | None]:
    with ThreadPoolExecutor() as threads:
        return list(threads.map(lambda key: Variable.get(key, None), keys))


@task_handler(dag_id=DAG)
def get_connection(conn_id: str) -> Any:
    try:
        connection = Connection.get(conn_id)
    except LookupError:
        return None
    return asdict(connection) | {"extra": connection.extra_dejson}


@task_handler(dag_id=DAG)
def get_xcom(producer: str, key: str, index: int | None) -> Any:
    return get_current_context()["ti"].xcom_pull(producer, key=key, map_indexes=index)


@task_handler(dag_id=DAG)
def set_xcom(key: str, value: Any) -> None:
    get_current_context()["ti"].xcom_push(key, value)


@task_handler(dag_id=DAG)
def mask(secret: str) -> None:
    mask_secret(secret)
    logger.info(secret)


@task_handler(dag_id=DAG)
def context() -> Any:
    facts = get_current_context()
    ti = facts["ti"]
    instants = ("logical_date", "data_interval_start", "data_interval_end")
    return {
        "dag_id": ti.dag_id,
        "task_id": ti.task_id,
        "run_id": facts["run_id"],
        "map_index": ti.map_index,
        "try_number": ti.try_number,
        "retries": facts["task"].retries,
        "ds": facts.get("ds"),
        "params": facts["params"],
        "conf": facts["dag_run"].conf,
    } | {key: _seconds(facts.get(key)) for key in instants}


@task_handler(dag_id=DAG)
def traceparent() -> str | None:
    span: str | None = get_current_context()["traceparent"]
    return span


@task_handler
def greet(who: str) -> str:
    """Greets someone in any Dag."""
    ti = get_current_context()["ti"]
    return f"{ti.dag_id}.{ti.task_id}: {who}"


@task_handler(dag_id=DAG, task_id="greet")
def greet_exactly() -> str:
    return "exact"


@task_handler(dag_id=DAG, task_id="twice")
def once() -> None:
    pass


@task_handler(dag_id=DAG, task_id="twice")
def again() -> None:
    pass


@task_handler(dag_id=DAG)
def refused(*values: int) -> None:
    pass


@task_handler
def refused_by_name(*values: int) -> None:
    pass


def _seconds(instant: datetime | None) -> int | None:
    return int(instant.timestamp()) if instant else None
