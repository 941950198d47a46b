"""What a warm no-op task costs in each language, through the whole runner and its store."""

import json
import statistics

from benchmarks.harness import COORDINATOR, REPEATS, REPOSITORY, measure, print_table, scratch
from benchmarks.tasks import milliseconds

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
        (folder / "dags/host").symlink_to(REPOSITORY / "conformance/hosts" / language)
        command = [*COORDINATOR, "run", "conformance", "--bundle", "dags", "--parallelism", "1", "--format", "json"]
        starts = sorted(task["started"] for task in json.loads(measure(folder, *command).output)["tasks"])[_SIZE // 2 :]
    return float(starts[-1] - starts[0]) / (len(starts) - 1)


def main() -> None:
    rows = [
        [name, milliseconds(statistics.median(seconds_per_task(name.lower()) for _ in range(REPEATS)))]
        for name in ("TypeScript", "Go", "Java")
    ]
    print_table(["Language", "A warm no-op task"], rows)


if __name__ == "__main__":
    main()
