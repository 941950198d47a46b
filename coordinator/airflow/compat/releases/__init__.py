"""How Airflow's releases differ. `release` is the installed one, and no other code looks at a version.

`newest` describes the latest release that we know, and stands for any later one. Each file named `v3_N` subclasses the
release after it, and overrides only what its own release does otherwise. So to add a difference, give `Newest` the
member and override it in the last release that behaves the old way. To drop the oldest release, delete its file.

Importing this raises ImportError beside a release that has no file.
"""

import importlib
import importlib.util
import re

import airflow

from coordinator.airflow.compat.releases.newest import Newest


def _installed() -> Newest:
    major, minor = map(int, re.findall(r"\d+", airflow.__version__)[:2])
    if (major, minor) >= Newest.since:
        return Newest()
    if not importlib.util.find_spec(name := f"{__name__}.v{major}_{minor}"):
        raise ImportError("it is older than any release that task-coordinator supports")
    found: Newest = importlib.import_module(name).Release()
    return found


release = _installed()
