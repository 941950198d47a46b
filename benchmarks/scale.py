"""What ten times the work costs, and whether a long run holds on to memory, descriptors or processes. Linux only."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import workloads
from benchmarks.bundles import write_bundle
from benchmarks.harness import COORDINATOR, environment, print_table, scratch

_RUN = ("run", "work")
_CASES: tuple[tuple[str, int, Callable[[Path, int], None], tuple[str, ...]], ...] = (
    ("`check`, Dags", 200, lambda folder, size: write_bundle(folder / "dags", size), ("check",)),
    ("Chain, tasks", 1000, lambda folder, size: workloads.write_stubs(folder, "chain", size), _RUN),
    ("Fan-out, tasks", 1000, lambda folder, size: workloads.write_stubs(folder, "fan-out", size), _RUN),
    ("Mapped stub, instances", 1000, workloads.write_mapped, _RUN),
)


@dataclass
class Watched:
    seconds: float = 0
    megabytes: float = 0
    """The coordinator's peak."""
    samples: list[tuple[int, int]] = field(default_factory=list)
    """The descriptors and the processes of the coordinator and all below it."""


def watch(folder: Path, arguments: tuple[str, ...]) -> Watched:
    watched, began = Watched(), time.perf_counter()
    command, quiet = [*COORDINATOR, *arguments, "--bundle", "dags"], subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=environment(folder), stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                watched.megabytes = int(peak) / 1000
                family = list(_descriptors(process.pid))
                watched.samples.append((sum(family), len(family)))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    watched.seconds = time.perf_counter() - began
    return watched


def _descriptors(pid: int) -> Iterator[int]:
    """How many a process has open, and each process below it. One that ends meanwhile is left out."""
    with contextlib.suppress(OSError):
        yield len(list(Path(f"/proc/{pid}/fd").iterdir()))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _descriptors(int(child))


def _settled(watched: Watched, column: int) -> int:
    """The median of a run's second half. A peak would show only how many workers happened to overlap."""
    return statistics.median_low(sample[column] for sample in watched.samples[len(watched.samples) // 2 :])


def main() -> None:
    rows = []
    for name, size, write, arguments in _CASES:
        runs = []
        for count in (size, 10 * size):
            with scratch() as folder:
                write(folder, count)
                runs.append(watch(folder, arguments))
        small, large = runs
        rows.append(
            [
                f"{name}: {size:,} → {10 * size:,}",
                f"{small.seconds:.1f} → {large.seconds:.1f} s ({large.seconds / small.seconds:.1f} times)",
                f"{small.megabytes:.0f} → {large.megabytes:.0f} MB",
                *(f"{_settled(small, n)} → {_settled(large, n)}" if arguments == _RUN else "" for n in (0, 1)),
            ]
        )
    print_table(["Work", "Whole command", "Coordinator's memory", "Descriptors", "Processes"], rows)


if __name__ == "__main__":
    main()
