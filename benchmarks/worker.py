"""What a stub costs on a Celery worker and on a new node, beside a plain `@task`. It starts a real cluster."""

import functools
import json
import statistics
import subprocess
import sys
from operator import itemgetter
from pathlib import Path
from typing import Any

from benchmarks.harness import REPOSITORY, print_table, scratch
from cluster.deployment import POD_QUEUE, Cluster, running
from coordinator.cli.starters import write_starter

IMPORT_SECONDS = 3
TASKS = 10
ROUNDS = 6
POD_ROUNDS = 5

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
_GO_HANDLER = """
package main

import (
	"context"

	"taskcoordinator/task"
)

type args struct {
	Number int `json:"number"`
}

func main() {
	step := func(_ context.Context, given args) (int, error) { return given.Number + 1, nil }
	task.Serve(task.HandleNamed("step", step))
}
"""
_POD_CASES = {"pod_plain": ("task", "return number + 1"), "pod_go": ("task.stub", "...")}
_QUIET = {"dag_processor.min_file_process_interval": "86400"}


def main() -> None:
    with scratch() as folder:
        (bundle := folder / "steps").mkdir()
        _write_bundle(bundle)
        config = _write_go_repository(folder / "go")
        with running(config, [bundle], functools.partial(print, file=sys.stderr), settings=_QUIET) as cluster:
            _on_a_worker(cluster)
            _on_new_nodes(cluster, folder / "go")


def _on_a_worker(cluster: Cluster) -> None:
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


def _on_new_nodes(cluster: Cluster, repository: Path) -> None:
    subprocess.run(["coordinator", "build", "--bundle", repository], env=cluster.environment, stdout=2, check=True)
    own: dict[str, list[list[float]]] = {name: [] for name in _POD_CASES}
    for name in [*_POD_CASES] * POD_ROUNDS:
        own[name].append(_durations(cluster, name))
    pods = cluster.processes.wait_for("the last pod", functools.partial(_pods, 2 * len(_POD_CASES) * POD_ROUNDS))

    def medians(dag_id: str, *steps: int) -> tuple[float, float]:
        whole = [pod["seconds"] for pod in pods if pod["dag_id"] == dag_id and int(pod["task_id"][-1]) in steps]
        return statistics.median(whole), statistics.median(run[step] for run in own[dag_id] for step in steps)

    rows = {
        "Plain `@task`": medians("pod_plain", 0, 1),
        "Published Go stub, the first of its run": medians("pod_go", 0),
        "Published Go stub, a later one": medians("pod_go", 1),
    }
    plain = rows["Plain `@task`"][0]
    store = cluster.environment["AIRFLOW__COORDINATOR__BUILD_STORE"].partition(":")[0]
    print(f"One task on a node with nothing on its disk. The build store is `{store}://`.\n")
    print_table(
        ["Task", "Whole process", "Times plain", "As Airflow times it"],
        [[name, _shown(whole), f"{whole / plain:.2f}", _shown(inside)] for name, (whole, inside) in rows.items()],
    )


def _pods(count: int) -> list[Any] | None:
    """What `cluster.pods` has printed about each, once that many have ended."""
    lines = (REPOSITORY / ".cluster/logs/pods.log").read_text().splitlines()
    pods = [json.loads(line) for line in lines if line.startswith('{"dag_id"')]
    return pods if len(pods) >= count else None


def _write_go_repository(folder: Path) -> Path:
    """Returns a configuration that routes the new nodes' queue to it."""
    write_starter(folder, "go")
    (folder / "hello.yaml").unlink()
    (folder / "handlers/main.go").write_text(_GO_HANDLER)
    author = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "commit.gpgsign=false")
    for arguments in (("init", "--initial-branch=main"), ("add", "--all"), (*author, "commit", "--message=Add a step")):
        subprocess.run(["git", *arguments], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    kwargs = {"repo_url": str(folder), "tracking_ref": "main"}
    bundles = [{"name": "go", "classpath": "airflow.providers.git.bundles.git.GitDagBundle", "kwargs": kwargs}]
    route = {"classpath": "coordinator.airflow.PythonCoordinator", "kwargs": {"task_handler_bundle_name": "go"}}
    (config := folder.with_name("airflow.cfg")).write_text(
        f"[dag_processor]\ndag_bundle_config_list = {json.dumps(bundles)}\n"
        f"[sdk]\ncoordinators = {json.dumps({'go': route})}\nqueue_to_coordinator = {json.dumps({POD_QUEUE: 'go'})}\n"
    )
    return config


def _write_bundle(bundle: Path) -> None:
    """Each Dag has a file of its own, so that the plain task loads nothing that only stubs need."""
    (bundle / "handlers.py").write_text(_HANDLERS)
    for name, (_, decorator, queue, body) in _CASES.items():
        source = _DAG.format(name=name, decorator=decorator, queue=queue, body=body, tasks=TASKS)
        (bundle / f"{name}.py").write_text(source)
    for name, (decorator, body) in _POD_CASES.items():
        source = _DAG.format(name=name, decorator=decorator, queue=POD_QUEUE, body=body, tasks=2)
        (bundle / f"{name}.py").write_text(source)


def _durations(cluster: Cluster, dag_id: str) -> list[float]:
    """Airflow's own, which run from before the worker parses the Dag file until the result is stored."""
    run = cluster.api.trigger(dag_id)
    if cluster.processes.wait_for(dag_id, functools.partial(cluster.api.verdict, run)) != "success":
        raise RuntimeError(f"a run of `{dag_id}` failed")
    return [instance["duration"] for instance in sorted(cluster.api.instances(run), key=itemgetter("task_id"))]


def _shown(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"


if __name__ == "__main__":
    main()
