"""What a Dag pays for the other files in its bundle. Each row compares it with the same Dag alone."""

from collections.abc import Callable
from pathlib import Path

from benchmarks import workloads
from benchmarks.bundles import write_bundle
from benchmarks.harness import COORDINATOR, in_turns, measure, print_table, scratch
from benchmarks.tasks import milliseconds

_SIZE = 300
_POLARS = """\
import polars
from handler_sdk import task_handler

polars.DataFrame({"n": [1, 2]}).sum()

@task_handler(dag_id="other")
def total() -> int:
    return 3
"""
_PYTHON_DAG = f"""\
from airflow.sdk import DAG, task

@task.stub
def first(): ...

@task.stub
def step(began): ...

with DAG("work"):
    value = began = first()
    for index in range({_SIZE}):
        value = step.override(task_id=f"step_{{index}}")(value)
    value >> step.override(task_id="last")(began)
"""


def main() -> None:
    print_table(
        ["Work", "With the rest", "Alone", "Ratio"],
        [
            _task_beside("A chained stub beside an unrelated file that imports polars", _add_polars),
            _task_beside("A chained stub whose Dag is written in Python", _write_in_python),
            _run_among_many(),
        ],
    )


def _add_polars(bundle: Path) -> None:
    (bundle / "other.py").write_text(_POLARS)


def _write_in_python(bundle: Path) -> None:
    (bundle / "work.yaml").unlink()
    (bundle / "work.py").write_text(_PYTHON_DAG)


def _task_beside(name: str, change: Callable[[Path], None]) -> list[str]:
    def per_task(folder: Path) -> float:
        return measure(folder, *COORDINATOR, "run", "work").between_tasks / (_SIZE + 1)

    with scratch() as crowded, scratch() as alone:
        for folder in (crowded, alone):
            workloads.write_stubs(folder, "chain", _SIZE)
        change(crowded / "dags")
        slow, quick = in_turns(lambda: per_task(crowded), lambda: per_task(alone))
    return [name, milliseconds(slow), milliseconds(quick), f"{slow / quick:.2f}"]


def _run_among_many() -> list[str]:
    def whole(folder: Path) -> float:
        return measure(folder, *COORDINATOR, "run", "dag_0").seconds

    with scratch() as crowded, scratch() as alone:
        write_bundle(crowded / "dags", dags=1000)
        write_bundle(alone / "dags", dags=1)
        whole(crowded)
        slow, quick = in_turns(lambda: whole(crowded), lambda: whole(alone), turns=5)
    return ["A repeated `run` of one Dag among 1,000", f"{slow:.2f} s", f"{quick:.2f} s", f"{slow / quick:.2f}"]


if __name__ == "__main__":
    main()
