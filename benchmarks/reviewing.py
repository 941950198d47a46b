"""How long `diff` takes, beside `check` on the same Dags."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.bundles import PYTHON_DAGS, write_python_dags
from benchmarks.harness import COORDINATOR, cold, in_turns, measure, print_table, scratch

_TURNS = 5
_CHECK = (*COORDINATOR, "check", "--bundle", "dags")
_DIFF = (*COORDINATOR, "diff", "HEAD", "--bundle", "dags")
_AUTHOR = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "commit.gpgsign=false")


def main(dags: int = PYTHON_DAGS, turns: int = _TURNS) -> None:
    with scratch() as folder:
        write_python_dags(folder / "dags", dags)
        for arguments in (("init",), ("add", "dags"), (*_AUTHOR, "commit", "--message=Start")):
            subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
        seconds = in_turns(
            lambda: measure(cold(folder), *_CHECK).seconds,
            lambda: measure(_edited(_never_compared(folder)), *_DIFF).seconds,
            lambda: measure(_edited(folder), *_CHECK).seconds,
            lambda: measure(_edited(folder), *_DIFF).seconds,
            turns=turns,
        )
    pairs = {"The first, against a cold `check`": seconds[:2], "After an edit to one Dag file": seconds[2:]}
    rows = [[name, f"{diff:.2f} s", f"{check:.2f} s", f"{diff / check:.2f}"] for name, (check, diff) in pairs.items()]
    print_table([f"{dags} Python Dags of 10 tasks", "`diff`", "`check`", "Ratio"], rows)


def _never_compared(folder: Path) -> Path:
    shutil.rmtree(folder / ".coordinator/diff", ignore_errors=True)
    return cold(folder)


def _edited(folder: Path) -> Path:
    file = folder / "dags/dag_7.py"
    file.write_text(file.read_text().replace("echo ", "echo again ", 1))
    return folder


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
