"""What one task costs, in a chain and in a fan-out, here and on the peers."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks import floor, workloads
from benchmarks.environments import python_of
from benchmarks.harness import COORDINATOR, REPEATS, Measured, measure, print_table, scratch

Launch = Callable[[Path, str, int], list[str | Path]]
"""Prepares a folder for a shape and a size, and gives the command that runs it."""


@dataclass(frozen=True)
class Engine:
    name: str
    isolates: bool
    size: int
    launch: Launch
    has_one_task_run: bool = False


def stubs(isolation: str) -> Launch:
    def launch(folder: Path, shape: str, size: int) -> list[str | Path]:
        workloads.write_stubs(folder, shape, size)
        return [*COORDINATOR, "run", "work", "--isolation", isolation]

    return launch


def portable(folder: Path, shape: str, size: int) -> list[str | Path]:
    return ["env", "TASK_COORDINATOR_PORTABLE=1", *stubs("fork")(folder, shape, size)]


def plain(folder: Path, shape: str, size: int) -> list[str | Path]:
    workloads.write_plain(folder, shape, size)
    return [*COORDINATOR, "run", "work", "--bundle", "dags"]


def dag_test(folder: Path, shape: str, size: int) -> list[str | Path]:
    workloads.write_plain(folder, shape, size)
    measure(folder, sys.executable, "-m", "airflow", "db", "migrate")
    return [sys.executable, "dags/work.py"]


def peer(name: str, *options: str) -> Launch:
    return lambda _, shape, size: [python_of(name), "-m", f"benchmarks.peers.on_{name}", shape, str(size), *options]


ENGINES = (
    Engine("Stub, `fork`", True, 1000, stubs("fork"), True),
    Engine("Stub, `shared`", False, 1000, stubs("shared")),
    Engine("Stub, `spawn`", True, 20, stubs("spawn")),
    Engine("Stub, with nothing that only Linux has", True, 20, portable, True),
    Engine("Plain `@task`, `fork`", True, 100, plain, True),
    Engine("Airflow `dag.test()`", False, 50, dag_test, True),
    Engine("Dagster, in process, no store", False, 200, peer("dagster", "in-memory")),
    Engine("Dagster, in process", False, 100, peer("dagster", "in-process")),
    Engine("Dagster, multiprocess", True, 8, peer("dagster", "multiprocess")),
    Engine("Prefect", False, 200, peer("prefect")),
    Engine("DBOS", False, 1000, peer("dbos")),
)


def runs(engine: Engine, shape: str, size: int) -> list[Measured]:
    with scratch() as folder:
        command = engine.launch(folder, shape, size)
        return [measure(folder, *command) for _ in range(REPEATS)]


def row(engine: Engine) -> list[str]:
    costs = [
        statistics.median(run.between_tasks for run in runs(engine, shape, engine.size)) / (engine.size + 1)
        for shape in ("chain", "fan-out")
    ]
    whole = statistics.median(run.seconds for run in runs(engine, "one", 0)) if engine.has_one_task_run else None
    return [
        engine.name,
        "yes" if engine.isolates else "no",
        *map(milliseconds, costs),
        f"{whole:.2f} s" if whole else "",
    ]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


def main(*wanted: str) -> None:
    """With words, only the engines whose names hold one of them."""
    fork, stream = (statistics.median(f() for _ in range(REPEATS)) for f in (floor.fork_seconds, floor.stream_seconds))
    name = f"Floor: a fork ({milliseconds(fork)}) and a gRPC stream ({milliseconds(stream)})"
    engines = [engine for engine in ENGINES if not wanted or any(word in engine.name for word in wanted)]
    rows = [[name, "yes", milliseconds(fork + stream), "", ""], *map(row, engines)]
    print_table(["Engine", "A process for each task", "Chain", "Fan-out", "Whole run of one task"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
