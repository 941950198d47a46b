"""How long `check --watch` takes to answer an edit, from the write to the report, with a large bundle loaded."""

import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bundles import DAGS, STUBS, write_bundle
from benchmarks.harness import COORDINATOR, environment, print_table, scratch

_PAUSE_SECONDS = 0.3
"""Between edits, as a person would leave."""


def main() -> None:
    with scratch() as folder:
        write_bundle(folder / "dags")
        command = [*COORDINATOR, "check", "--watch", "--format", "json"]
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as watch:
            assert watch.stdout
            try:
                _expect(watch.stdout, is_broken=False)
                timings = {
                    "First check": [time.perf_counter() - began],
                    "Edit to a YAML Dag": _edits(watch.stdout, folder / "dags", "dag_{}.yaml", 15),
                    "Edit to a Python handler": _edits(watch.stdout, folder / "dags", "handlers_{}.py", 2),
                }
            finally:
                watch.terminate()
    print(f"`check --watch` with {DAGS} Dags and {DAGS * STUBS:,} handlers\n")
    print_table(
        ["Answer to", "Times", "Median", "Slowest"],
        [
            [name, str(len(seconds)), f"{statistics.median(seconds):.2f} s", f"{max(seconds):.2f} s"]
            for name, seconds in timings.items()
        ],
    )


def _edits(rounds: Iterator[bytes], bundle: Path, name: str, files: int) -> list[float]:
    """In each file, misspell an argument and then mend it."""
    seconds = []
    for path in (bundle / name.format(number) for number in range(files)):
        right = path.read_text()
        for text in (right.replace("factor:", "factr:", 1), right):
            time.sleep(_PAUSE_SECONDS)
            began = time.perf_counter()
            path.write_text(text)
            _expect(rounds, is_broken=text != right)
            seconds.append(time.perf_counter() - began)
    return seconds


def _expect(rounds: Iterator[bytes], *, is_broken: bool) -> None:
    report = json.loads(next(rounds))
    codes = [diagnostic["code"] for diagnostic in report["diagnostics"]]
    if len(report["dags"]) != DAGS or codes != ["unknown-argument"] * is_broken:
        raise RuntimeError(f"the watch gave a wrong answer: {report['diagnostics']}")


if __name__ == "__main__":
    main()
