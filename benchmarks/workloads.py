"""Writes the chain and the fan-out as bundles. Each has `size` tasks between its first and its last."""

from pathlib import Path

from coordinator.readers.yaml_dags.dag import SCHEMA

_HANDLERS = """\
from benchmarks import steps
from handler_sdk import task_handler

task_handler(dag_id="work")(steps.first)
task_handler(dag_id="work")(steps.last)
for task_id in ["step", *(f"step_{{index}}" for index in range({size}))]:
    task_handler(dag_id="work", task_id=task_id)(steps.step)
"""
_PLAIN = """\
from airflow.sdk import DAG, task
from benchmarks import steps

with DAG("work") as dag:
    value = began = task(steps.first)()
    results = []
    for index in range({size}):
        value = task(steps.step, task_id=f"step_{{index}}")(value if {is_chain} else began)
        results.append(value)
    (results[-1:] if {is_chain} else results) >> task(steps.last)(began)

if __name__ == "__main__":
    dag.test()
"""
_ONE_PLAIN = """\
from airflow.sdk import DAG, task
from benchmarks import steps

with DAG("work") as dag:
    task(steps.last)(0)

if __name__ == "__main__":
    dag.test()
"""
_MAPPED = """\
from airflow.sdk import DAG, task

@task.stub
def step(began): ...

@task.stub
def last(began): ...

@task
def spread():
    from time import time
    return [time()] * {size}

@task
def pick(values):
    return values[0]

with DAG("work"):
    last(pick(step.expand(began=spread())))
"""


def write_stubs(folder: Path, shape: str, size: int) -> None:
    """A YAML Dag with Python handlers. The shape "one" has only its last task."""
    ids = [f"step_{index}" for index in range(size)]
    sources = ["first", *ids[:-1]] if shape == "chain" else ["first"] * size
    needs = ", ".join(ids[-1:] if shape == "chain" else ids)
    tasks = [
        "{id: first, run: {}}",
        *(f"{{id: {task_id}, run: {{began: {{$x: {source}}}}}}}" for task_id, source in zip(ids, sources, strict=True)),
        f"{{id: last, needs: [{needs}], run: {{began: {{$x: first}}}}}}",
    ]
    lines = "".join(f"  - {task}\n" for task in (["{id: last, run: {began: 0}}"] if shape == "one" else tasks))
    _write(folder, "work.yaml", f"$schema: {SCHEMA}\ndag_id: work\ntasks:\n{lines}")
    _write(folder, "handlers.py", _HANDLERS.format(size=size))


def write_plain(folder: Path, shape: str, size: int) -> None:
    """A Python Dag of plain tasks, which `python work.py` runs with `dag.test()`."""
    _write(folder, "work.py", _ONE_PLAIN if shape == "one" else _PLAIN.format(size=size, is_chain=shape == "chain"))


def write_mapped(folder: Path, size: int) -> None:
    _write(folder, "work.py", _MAPPED.format(size=size))
    _write(folder, "handlers.py", _HANDLERS.format(size=0))


def _write(folder: Path, name: str, text: str) -> None:
    (folder / "dags").mkdir(exist_ok=True)
    (folder / "dags" / name).write_text(text)
