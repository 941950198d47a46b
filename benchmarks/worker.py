"""What a stub costs on a Celery worker, beside a plain `@task`. It starts the cluster of `scripts/cluster`."""

import functools
import statistics
import sys
from pathlib import Path

from benchmarks.harness import print_table, scratch
from cluster.deployment import Cluster, running

IMPORT_SECONDS = 3
TASKS = 10
ROUNDS = 6

_DAG = """
from airflow.sdk import DAG, task

@{decorator}(queue={queue!r})
def step(number: int) -> int:
    {body}

with DAG({name!r}):
    number = 0
    for index in range({tasks}):
        number = step.override(task_id=f"step_{{index}}")(number)
"""
_HANDLERS = f"""
import time
from handler_sdk import task_handler

time.sleep({IMPORT_SECONDS})

def step(number: int) -> int:
    return number + 1

for name in ("served", "alone"):
    for index in range({TASKS}):
        task_handler(dag_id=name, task_id=f"step_{{index}}")(step)
"""
_CASES = {
    "plain": ("Plain `@task`", "task", "default", "return number + 1"),
    "served": ("Stub, with `coordinator serve`", "task.stub", "default", "..."),
    "alone": ("Stub, without it", "task.stub", "other", "..."),
}
_QUIET = {"dag_processor.min_file_process_interval": "86400"}


def main() -> None:
    with scratch() as folder:
        (bundle := folder / "steps").mkdir()
        _write_bundle(bundle)
        with running(None, [bundle], functools.partial(print, file=sys.stderr), settings=_QUIET) as cluster:
            seconds: dict[str, list[float]] = {name: [] for name in _CASES}
            for name in ("plain", "served"):
                _durations(cluster, name)
            # In turn, so that whatever else the machine is doing weighs on both.
            for name in [*("plain", "served") * ROUNDS, "alone"]:
                seconds[name] += _durations(cluster, name)
    plain = statistics.median(seconds["plain"])
    print(f"One task on a Celery worker, as Airflow times it. The bundle sleeps for {IMPORT_SECONDS} s on import.\n")
    print_table(
        ["Task", "Tasks timed", "Median", "90th percentile", "Median above plain"],
        [
            [
                _CASES[name][0],
                str(len(times)),
                _shown(statistics.median(times)),
                _shown(statistics.quantiles(times, n=10)[-1]),
                _shown(statistics.median(times) - plain) if name != "plain" else "",
            ]
            for name, times in seconds.items()
        ],
    )


def _write_bundle(bundle: Path) -> None:
    """Each Dag has a file of its own, so that the plain task loads nothing that only stubs need."""
    (bundle / "handlers.py").write_text(_HANDLERS)
    for name, (_, decorator, queue, body) in _CASES.items():
        source = _DAG.format(name=name, decorator=decorator, queue=queue, body=body, tasks=TASKS)
        (bundle / f"{name}.py").write_text(source)


def _durations(cluster: Cluster, dag_id: str) -> list[float]:
    """Airflow's own, which run from before the worker parses the Dag file until the result is stored."""
    run = cluster.api.trigger(dag_id)
    if cluster.processes.wait_for(dag_id, functools.partial(cluster.api.verdict, run)) != "success":
        raise RuntimeError(f"a run of `{dag_id}` failed")
    return [instance["duration"] for instance in cluster.api.instances(run)]


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


if __name__ == "__main__":
    main()
