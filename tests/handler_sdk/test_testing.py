import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from handler_sdk import Connection, Variable, get_current_context, mask_secret, task_handler
from handler_sdk.testing import task_context


def test_a_handler_is_called_directly_with_context_variables_and_connections():
    @task_handler(dag_id="sales")
    def load(table: str) -> str:
        context, warehouse = get_current_context(), Connection.get("warehouse")
        mask_secret("anything")
        return f"{warehouse.host}/{Variable.get('schema')}.{table} on {context['ds']} in {context['params']['region']}"

    with task_context(
        logical_date=datetime(2026, 3, 1, tzinfo=UTC),
        params={"region": "us"},
        conf={"region": "eu"},
        variables={"schema": "raw"},
        connections=[Connection("warehouse", host="db")],
    ):
        assert load("orders") == "db/raw.orders on 2026-03-01 in eu"


def test_what_was_not_supplied_is_missing_whatever_the_environment_holds(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_SCHEMA", "real")
    with task_context():
        assert Variable.get("schema", default=None) is None
        with pytest.raises(LookupError, match="warehouse"):
            Connection.get("warehouse")


def test_a_variable_that_is_not_text_is_json():
    with task_context(variables={"limits": {"rows": 3}}):
        assert Variable.get("limits") == '{"rows": 3}'
        assert get_current_context()["var"]["json"].limits == {"rows": 3}


def test_pushed_xcoms_are_yielded_as_the_json_that_consumers_would_get():
    with task_context() as pushed:
        ti = get_current_context()["ti"]
        ti.xcom_push("days", (date(2026, 3, 1),))
        with pytest.raises(ValueError, match="NaN|nan"):  # noqa: RUF043
            ti.xcom_push("ratio", float("nan"))
    assert pushed == {"days": ["2026-03-01"]}


def test_xcoms_of_other_tasks_are_pulled_whole_or_by_index():
    with task_context(xcoms={"fetch": {"return_value": [10, 20]}}):
        ti = get_current_context()["ti"]
        assert ti.xcom_pull("fetch") == [10, 20]
        assert ti.xcom_pull("fetch", map_indexes=1) == 20
        assert ti.xcom_pull("fetch", map_indexes=2, default=0) == 0
        assert ti.xcom_pull("other") is None


def test_a_mapped_instance_pulls_what_it_pushed():
    with task_context(map_index=1):
        ti = get_current_context()["ti"]
        ti.xcom_push("shop", "north")
        assert ti.xcom_pull(key="shop") == "north"


def test_a_date_with_no_offset_is_in_utc_as_on_the_command_line():
    with task_context(logical_date=datetime(2026, 3, 1)):
        assert get_current_context()["ts"] == "2026-03-01T00:00:00+00:00"


def test_threads_and_coroutines_see_the_context():
    async def run_id():
        return get_current_context()["run_id"]

    with task_context(run_id="r"), ThreadPoolExecutor() as threads:
        assert threads.submit(asyncio.run, run_id()).result() == "r"


def test_the_context_ends_with_its_block():
    with task_context(task_id="outer"):
        with pytest.raises(KeyError), task_context(task_id="inner"):
            raise KeyError
        assert get_current_context()["ti"].task_id == "outer"
    with pytest.raises(RuntimeError, match="task_context"):
        get_current_context()
