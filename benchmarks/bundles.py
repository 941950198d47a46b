"""Writes a large bundle: YAML Dags that are chains of typed stubs, each Dag with a Python file of handlers."""

from pathlib import Path

from coordinator.readers.yaml_dags.dag import SCHEMA

DAGS = 200
STUBS = 10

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
