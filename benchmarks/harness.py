"""Runs a command in a folder of its own, and measures it from outside."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.steps import RESULT

REPOSITORY = Path(__file__).parents[1]
COORDINATOR = (sys.executable, "-P", "-m", "coordinator")
REPEATS = 3


@dataclass(frozen=True)
class Measured:
    seconds: float
    """Of the whole command."""
    between_tasks: float
    """From the first task to the last, if the command ran `benchmarks.steps`."""
    output: str


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as name:
        yield Path(name)


def cold(folder: Path) -> Path:
    """The same folder, without the records that earlier commands have left."""
    shutil.rmtree(folder / ".coordinator/records", ignore_errors=True)
    return folder


def environment(folder: Path) -> dict[str, str]:
    """Every engine keeps its files in the folder, and reports to nobody."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "COORDINATOR"))},
        RESULT: str(folder / "result"),
        "PYTHONPATH": str(REPOSITORY),
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__MAX_MAP_LENGTH": "100000",
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
        "PREFECT_HOME": str(folder),
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
    }


def measure(folder: Path, *command: str | Path) -> Measured:
    """Logs go to a file, as they would under a service manager."""
    result, log = folder / "result", folder / "log"
    result.unlink(missing_ok=True)
    with log.open("wb") as errors, tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        status = subprocess.run(command, cwd=folder, env=environment(folder), stdout=output, stderr=errors).returncode
        seconds = time.perf_counter() - began
        output.seek(0)
        printed = output.read()
    if status:
        raise RuntimeError(f"{command} failed:\n{log.read_text()[-3000:]}{printed[-3000:]}")
    return Measured(seconds, float(result.read_text()) if result.exists() else 0, printed)


def in_turns(*sides: Callable[[], float], turns: int = REPEATS) -> list[float]:
    """The median of each side. They take turns, so that a drift in the machine's speed meets them all."""
    figures = [[side() for side in sides] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*figures, strict=True)]


def print_table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (heads, ["---", *["--:"] * (len(heads) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
