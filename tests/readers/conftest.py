import os

import pytest

from coordinator.model.limits import Limits
from coordinator.readers.config.load import load_config
from coordinator.readers.yaml_dags.file import read_dag_file
from tests.project import Project


@pytest.fixture(autouse=True)
def no_airflow_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        monkeypatch.delenv(name)


@pytest.fixture
def read(files):
    """Reads a YAML Dag whose `body` starts on line 3, under the limits that are named."""
    return lambda body, **limits: read_dag_file(files.dag(body), Limits(**limits))


@pytest.fixture
def configure(files, monkeypatch):
    """Loads an airflow.cfg in a folder that has `dags`."""
    monkeypatch.chdir(files.root)
    (files.root / "dags").mkdir(exist_ok=True)
    return lambda text: load_config(files.write("airflow.cfg", text))


@pytest.fixture
def files(tmp_path):
    """For a test that writes a project and runs no command."""
    return Project(tmp_path)
