"""Gives each peer a virtual environment of its own, since their requirements conflict."""

import subprocess
from pathlib import Path

from benchmarks.harness import REPOSITORY

REQUIREMENTS = {
    "airflow-3.4": "apache-airflow==3.4.1",
    "dagster": "dagster==1.13.35",
    "dbos": "dbos==3.9.0",
    "prefect": "prefect==3.9.8",
}


def python_of(peer: str) -> Path:
    folder = REPOSITORY / f".venv-peer-{peer}"
    subprocess.run(
        [REPOSITORY / "scripts/environment", folder, "--prerelease=if-necessary", REQUIREMENTS[peer]], check=True
    )
    return folder / "bin/python"
