"""The work that every engine is given. The tasks time themselves, so that no engine is timed by its own clock."""

import os
import time
from pathlib import Path

RESULT = "BENCHMARK_RESULT"
"""Names the file that gets the seconds between the first task and the last."""


def first() -> float:
    return time.time()


def step(began: float) -> float:
    return began


def last(began: float) -> None:
    Path(os.environ[RESULT]).write_text(str(time.time() - began))
