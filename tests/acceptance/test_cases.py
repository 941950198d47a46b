"""Runs each file in cases/. `case.py` describes them."""

import subprocess
from importlib.metadata import PackageNotFoundError, version

import msgspec
import pytest

from tests.acceptance.batches import Checks, Runs
from tests.acceptance.case import CASES, read_case
from tests.project import Project

try:
    HAS_AIRFLOW_3_4 = tuple(map(int, version("apache-airflow-core").split(".")[:2])) >= (3, 4)
except PackageNotFoundError:
    HAS_AIRFLOW_3_4 = False


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    return Checks(Project(tmp_path_factory.mktemp("checks")))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    batch = Runs(Project(tmp_path_factory.mktemp("runs")))
    with batch.api:
        yield batch


def result_of(case, project):
    for name, content in case.files.items():
        project.write(name, content if isinstance(content, bytes) else content.encode())
    for name, target in case.symlinks.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).symlink_to(target)
    project.env = {name: str(value) for name, value in (project.env | case.env).items() if value is not None}
    for step in case.before:
        if isinstance(step, str):
            subprocess.run(step, shell=True, cwd=project.root, env=project.env, check=True)
        else:
            project.json(*step)
    return project.json(*case.args)


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if HAS_AIRFLOW_3_4 or not case.name.startswith("newer-")],
    ids=lambda case: case.name,
)
def test_case(project, case, request):
    batch = "checks" if case in Checks.cases else "runs" if case in Runs.cases else None
    result = request.getfixturevalue(batch).result_of(case) if batch else result_of(case, project)

    case.expect.compare(result, project.root)


def test_a_misspelt_key_is_an_error(project):
    text = "about: it\nfiles: {}\nargs: [check]\nexpect: {exit: 0, tasks: {a: {retrun_value: 1}}}"
    with pytest.raises(msgspec.ValidationError, match="retrun_value"):
        read_case(project.write("case.yaml", text))
