"""Writes large bundles: of YAML Dags that are chains of typed stubs, with their handlers, or of Python Dags."""

from pathlib import Path

from coordinator.readers.yaml_dags.dag import SCHEMA

DAGS = 200
STUBS = 10
PYTHON_DAGS = 300

_RECORD = """\
from typing import TypedDict

from handler_sdk import task_handler


class Batch{number}(TypedDict):
    region: str
    rows: list[int]


@task_handler(dag_id="dag_{number}")
def step_0(region: str, limit: int = 10) -> Batch{number}:
    return {{"region": region, "rows": list(range(limit))}}
"""
_STEP = """

@task_handler(dag_id="dag_{number}")
def step_{step}(batch: Batch{number}, factor: int) -> Batch{number}:
    return {{"region": batch["region"], "rows": [row * factor for row in batch["rows"]]}}
"""
_PYTHON_DAG = """\
from datetime import datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, task


@task
def extract(region: str, ds=None) -> list[int]:
    return [len(region), len(ds), NUMBER]


@task
def clean(rows: list[int]) -> list[int]:
    return [row for row in rows if row > 0]


@task
def total(rows: list[int]) -> int:
    return sum(rows)


@task
def summarise(amount: int, rows: list[int]) -> dict[str, int]:
    return {"amount": amount, "count": len(rows)}


@task
def report(amount: int, params=None) -> str:
    return f"{params['region']}: {amount}"


with DAG(
    "dag_NUMBER",
    schedule="@daily",
    start_date=datetime(2026, 1, 1),
    params={"region": "eu"},
    default_args={"retries": 2, "retry_delay": timedelta(minutes=5)},
):
    rows = clean(extract("{{ params.region }}"))
    last = report(summarise(total(rows), rows)["amount"])
    for step in range(5):
        command = f"echo NUMBER {step} " + "{{ ds }} {{ params.region }} {{ ti.xcom_pull(task_ids='total') }}"
        last = last >> BashOperator(task_id=f"load_{step}", bash_command=command)
"""


def write_bundle(bundle: Path, dags: int = DAGS, stubs: int = STUBS) -> None:
    """The Dags are `dag_0` and up, in `dag_N.yaml`, and their handlers are in `handlers_N.py`."""
    bundle.mkdir(parents=True, exist_ok=True)
    for number in range(dags):
        tasks = ["  - id: step_0\n    run: {region: eu}\n"] + [
            f"  - id: step_{step}\n    run:\n      batch: {{$x: step_{step - 1}}}\n      factor: {step}\n"
            for step in range(1, stubs)
        ]
        (bundle / f"dag_{number}.yaml").write_text(f"$schema: {SCHEMA}\ndag_id: dag_{number}\ntasks:\n{''.join(tasks)}")
        steps = "".join(_STEP.format(number=number, step=step) for step in range(1, stubs))
        (bundle / f"handlers_{number}.py").write_text(_RECORD.format(number=number) + steps)


def write_python_dags(bundle: Path, dags: int = PYTHON_DAGS) -> None:
    """The Dags are `dag_0` and up, each in `dag_N.py`, with five `@task`s and five templated operators."""
    bundle.mkdir(parents=True, exist_ok=True)
    for number in range(dags):
        (bundle / f"dag_{number}.py").write_text(_PYTHON_DAG.replace("NUMBER", str(number)))
