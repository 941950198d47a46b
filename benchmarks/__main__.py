"""Runs the benchmarks that are named, or all of them, and prints their tables as Markdown."""

import subprocess
import sys

from benchmarks.harness import REPOSITORY

BENCHMARKS = (
    "tasks",
    "languages",
    "data",
    "neighbours",
    "testing",
    "checking",
    "reviewing",
    "watch",
    "scale",
    "worker",
)

if unknown := [name for name in sys.argv[1:] if name not in BENCHMARKS]:
    sys.exit(f"there is no benchmark `{unknown[0]}`; choose from {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=REPOSITORY, check=True)
