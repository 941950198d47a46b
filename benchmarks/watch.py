"""How long `check --watch` and the language server take to answer an edit, beside a cold check."""

import asyncio
import json
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bundles import DAGS, STUBS, write_bundle
from benchmarks.editor import editor_edits
from benchmarks.harness import COORDINATOR, cold, environment, measure, print_table, scratch

_PAUSE_SECONDS = 0.3
"""Between edits, as a person would leave."""


def main() -> None:
    with scratch() as folder:
        write_bundle(folder / "dags")
        command = [*COORDINATOR, "check", "--watch", "--format", "json"]
        with subprocess.Popen(
            command, cwd=folder, env=environment(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as watch:
            assert watch.stdout
            try:
                _expect(watch.stdout, is_broken=False)
                timings = {
                    "A YAML edit, under `--watch`": _edits(watch.stdout, folder / "dags", "dag_{}.yaml", 15),
                    "A Python edit, under `--watch`": _edits(watch.stdout, folder / "dags", "handlers_{}.py", 4),
                }
            finally:
                watch.terminate()
        timings["A YAML edit, in an editor"] = asyncio.run(editor_edits(folder, "dag_{}.yaml", 15))
        timings["A Python edit, in an editor"] = asyncio.run(editor_edits(folder, "handlers_{}.py", 4))
        timings["A cold `check`"] = [measure(cold(folder), *COORDINATOR, "check").seconds for _ in range(5)]
    from_cold = statistics.median(timings["A cold `check`"])
    print(f"With {DAGS} Dags and {DAGS * STUBS:,} handlers\n")
    print_table(
        ["Answer to", "Times", "Median", "Slowest", "Share of a cold check"],
        [
            [
                name,
                str(len(seconds)),
                f"{statistics.median(seconds):.3f} s",
                f"{max(seconds):.3f} s",
                f"{statistics.median(seconds) / from_cold:.3f}",
            ]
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
