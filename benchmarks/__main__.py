"""Runs the benchmarks that are named, or all of them, and prints their tables as Markdown."""

import subprocess
import sys

from benchmarks.harness import REPOSITORY

for name in sys.argv[1:] or ("tasks", "languages", "checking", "watch", "scale", "worker"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=REPOSITORY, check=True)
