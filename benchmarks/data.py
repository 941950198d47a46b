"""What it costs to hand records and tables to the next task, beside the libraries doing the same in one process."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.harness import COORDINATOR, environment, in_turns, measure, print_table, scratch
from coordinator.readers.yaml_dags.dag import SCHEMA

_DAG = f"""\
$schema: {SCHEMA}
dag_id: work
tasks:
  - {{id: first, run: {{}}}}
  - {{id: make, needs: [first], run: {{size: %d}}}}
  - {{id: %s, run: {{data: {{$x: make}}}}}}
  - {{id: last, needs: [take], run: {{began: {{$x: first}}}}}}
"""
_THIRD_TASK = "  - {id: take, run: {data: {$x: pass_on}}}\n"
_HANDLERS = """\
from benchmarks import steps
from handler_sdk import task_handler

handler = task_handler(dag_id="work")
handler(steps.first)
handler(steps.last)
"""
_RECORDS = """
from datetime import date
from pydantic import BaseModel, TypeAdapter

class Row(BaseModel):
    id: int
    name: str
    amount: float
    day: date

@handler
def make(size: int) -> list[Row]:
    return [Row(id=n, name=f"customer {n}", amount=n / 7, day=date(2026, 3, 1 + n % 28)) for n in range(size)]

@handler
def pass_on(data: list[Row]) -> list[Row]:
    return data

@handler
def take(data: list[Row]) -> int:
    return len(data)

def directly(size):
    adapter = TypeAdapter(list[Row])
    began = steps.first()
    take(adapter.validate_json(adapter.dump_json(make(size))))
    steps.last(began)
"""
_TABLE = """
import os
import numpy, pyarrow, pyarrow.ipc

# pyarrow imports pandas when it is first used. Neither side is timed for that.
pyarrow.table({"first": numpy.arange(1)})["first"].to_numpy()

@handler
def make(size: int) -> pyarrow.Table:
    return pyarrow.table({f"c{n}": numpy.arange(size) + n for n in range(5)})

@handler
def take(data: pyarrow.Table) -> int:
    return int(data["c4"].to_numpy().sum())

def directly(size):
    began = steps.first()
    # As a run does, it writes a new file each time and waits until that is on the disk.
    table, path = make(size), f"{os.getpid()}.arrow"
    with pyarrow.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    with open(path, "rb") as file:
        os.fsync(file.fileno())
    take(pyarrow.ipc.open_file(pyarrow.memory_map(path)).read_all())
    steps.last(began)
"""
_ROWS_IN_200_MB = 5_000_000
_RECORDS_IN_50_MB = 610_000
_RUN = (*COORDINATOR, "run", "work")


def main() -> None:
    print_table(
        ["To the next task", "Here", "The library alone", "Ratio"],
        [
            _beside_library("200,000 records", _RECORDS, 200_000),
            _beside_library("A 200 MB table", _TABLE, _ROWS_IN_200_MB),
        ],
    )
    rows = [
        ["50 MB of records through three tasks", *_peak_memory(_RECORDS, _RECORDS_IN_50_MB, passes_on=True)],
        ["A 200 MB table through two", *_peak_memory(_TABLE, _ROWS_IN_200_MB)],
        ["A table of one row through two", *_peak_memory(_TABLE, 1)],
    ]
    print_table(["Peak memory", "All processes", "The coordinator"], rows)
    rows = [["One row", *_showing(1)], ["200 MB", *_showing(_ROWS_IN_200_MB)]]
    print_table(["Showing a table", "`logs --xcom`", "The run's page", "Its size"], rows)


def _write(folder: Path, handlers: str, size: int, *, passes_on: bool = False) -> None:
    (folder / "dags").mkdir()
    (folder / "dags/handlers.py").write_text(_HANDLERS + handlers)
    dag = _DAG % (size, "pass_on") + _THIRD_TASK if passes_on else _DAG % (size, "take")
    (folder / "dags/work.yaml").write_text(dag)


def _beside_library(name: str, handlers: str, size: int) -> list[str]:
    direct = (sys.executable, "-c", f"from dags import handlers; handlers.directly({size})")
    with scratch() as folder:
        _write(folder, handlers, size)
        ours, theirs = in_turns(
            lambda: measure(folder, *_RUN).between_tasks, lambda: measure(folder, *direct).between_tasks, turns=5
        )
    return [name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"]


def _showing(size: int) -> list[str]:
    logs = (*COORDINATOR, "logs", "last", "make", "--xcom", "return_value")
    graph = (*COORDINATOR, "graph", "work", "--run", "last", "--output", "run.html")
    with scratch() as folder:
        _write(folder, _TABLE, size)
        measure(folder, *_RUN)
        times = in_turns(lambda: measure(folder, *logs).seconds, lambda: measure(folder, *graph).seconds, turns=5)
        return [*(f"{seconds:.2f} s" for seconds in times), f"{(folder / 'run.html').stat().st_size / 1000:.0f} kB"]


def _peak_memory(handlers: str, size: int, *, passes_on: bool = False) -> list[str]:
    """Sampled. A page that processes share is divided among them, so that forks are not counted twice."""
    everything = own = 0
    with scratch() as folder:
        _write(folder, handlers, size, passes_on=passes_on)
        quiet = subprocess.DEVNULL
        with subprocess.Popen(_RUN, cwd=folder, env=environment(folder), stdout=quiet, stderr=quiet) as run:
            coordinator = psutil.Process(run.pid)
            while run.poll() is None:
                with contextlib.suppress(psutil.Error):
                    sizes = [each.memory_full_info().pss for each in (coordinator, *coordinator.children(True))]
                    everything, own = max(everything, sum(sizes)), max(own, sizes[0])
                time.sleep(0.02)
    if run.returncode:
        raise RuntimeError("the run failed")
    return [f"{everything / 1e6:,.0f} MB", f"{own / 1e6:,.0f} MB"]


if __name__ == "__main__":
    main()
