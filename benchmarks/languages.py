"""What a warm no-op task costs in each language, through the whole runner and its store."""

import json
import statistics

from benchmarks.floor import seconds_per_call
from benchmarks.harness import COORDINATOR, REPEATS, REPOSITORY, measure, print_table, scratch
from benchmarks.tasks import milliseconds
from coordinator.hosts.local.process import HostProcess
from coordinator.model.limits import Limits
from coordinator.readers.host_manifest import read_manifest
from handler_sdk._protocol import host_pb2 as pb

_HOSTS = REPOSITORY / "conformance/hosts"
_SIZE = 4000
_DAG = f"""\
from airflow.sdk import DAG, task

@task.stub
def echo_any(value): ...

with DAG("conformance"):
    echo_any.expand(value=[None] * {_SIZE})
"""


def seconds_per_task(language: str) -> float:
    """A mapped stub runs one instance at a time on the conformance host. The first half is for warming up."""
    with scratch() as folder:
        (folder / "dags").mkdir()
        (folder / "dags/noop.py").write_text(_DAG)
        (folder / "dags/host").symlink_to(_HOSTS / language)
        command = [*COORDINATOR, "run", "conformance", "--bundle", "dags", "--parallelism", "1", "--format", "json"]
        starts = sorted(task["started"] for task in json.loads(measure(folder, *command).output)["tasks"])[_SIZE // 2 :]
    return float(starts[-1] - starts[0]) / (len(starts) - 1)


def seconds_per_stream(language: str) -> float:
    """One bare `Execute` stream to the same host, for a handler that does nothing."""
    manifest = read_manifest(_HOSTS / language / "handler-host.yaml", Limits())
    request = pb.ExecuteRequest(start=pb.Start(context=pb.Context(dag_id="conformance", task_id="noop")))
    host = HostProcess(manifest.command, manifest.folder, manifest.env)
    try:
        host.describe(pb.DescribeRequest(), timeout=60)
        return seconds_per_call(host.streams.stub, request, rounds=_SIZE // 2)
    finally:
        host.stop()


def main() -> None:
    rows = []
    for name in ("TypeScript", "Go", "Java"):
        pairs = [(seconds_per_task(name.lower()), seconds_per_stream(name.lower())) for _ in range(REPEATS)]
        task, stream = map(statistics.median, zip(*pairs, strict=True))
        rows.append([name, milliseconds(task), milliseconds(stream), f"{task / stream:.1f}"])
    print_table(["Language", "A warm no-op task", "One stream to its host", "Ratio"], rows)


if __name__ == "__main__":
    main()
