import importlib.util
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from coordinator.cli.starters import LANGUAGES
from tests.project import REPOSITORY
from tests.toolchains import require


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def found_by_airflow(bundle, syntax):
    """Airflow's finder is loaded as a lone file, since importing Airflow would configure this process."""
    package = Path(importlib.util.find_spec("airflow").origin).parent
    finder = runpy.run_path(str(package / "sdk/_shared/module_loading/file_discovery.py"))["find_path_from_directory"]
    return [Path(file) for file in finder(bundle, ".airflowignore", syntax)]


@pytest.mark.filterwarnings("ignore:GitWildMatchPattern:DeprecationWarning")
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_new_project_passes_a_strict_check_and_runs_and_airflow_can_walk_it(project, language):
    require(language, "git")
    created = project.json("init", "--language", language)
    assert created.status == 0
    assert sorted(created.report["files"]) == sorted(contents(project.root))
    checked = project.json("check", "--strict")
    assert (checked.status, checked.report) == (0, {"dags": ["hello"], "diagnostics": [], "unchecked": []})
    ran = project.json("run", "hello")
    assert ran.values == {"greet": {"message": "Hello, world!", "length": 13}, "shout": "HELLO, WORLD!"}
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, check=True)
    unignored = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=project.root, text=True)
    assert set(unignored.splitlines()) - set(created.report["files"]) <= {"dags/handlers/package-lock.json"}
    for syntax in ("glob", "regexp"):
        found = found_by_airflow(project.root / "dags", syntax)
        assert project.root / "dags/hello.yaml" in found
        assert not [file for file in found if "node_modules" in file.parts or file.suffix == ".jar"]


def test_a_wheel_writes_the_same_projects_as_the_checkout(project, tmp_path_factory):
    installed = tmp_path_factory.mktemp("installed")
    [wheel] = WheelBuilder(str(REPOSITORY)).build(directory=str(installed), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert not [name for name in archive.namelist() if {"node_modules", "dist", "target"} & set(name.split("/"))]
        archive.extractall(installed)
    from_wheel = project.env | {"PYTHONPATH": str(installed)}
    where = [sys.executable, "-P", "-c", "import coordinator; print(coordinator.__file__)"]
    assert subprocess.check_output(where, env=from_wheel, text=True).startswith(str(installed))
    written = []
    for env in (project.env, from_wheel):
        project.env = env
        for language in LANGUAGES:
            assert project.text("init", "--language", language, "--bundle", f"all/{language}").status == 0
        written.append(contents(project.root / "all"))
        shutil.rmtree(project.root / "all")
    assert written[0] == written[1]
    assert written[1]["java/handlers/.sdk/src/main/proto/host.proto"] == (REPOSITORY / "proto/host.proto").read_bytes()
    assert not [name for name in written[1] if name.startswith("java/") and "/protocol/" in name]


def test_nothing_is_written_if_one_file_exists(project):
    project.write("dags/handlers.py", "mine = True\n")
    result = project.json("init")
    assert (result.status, result.codes, result.report["files"]) == (2, ["file-exists"], [])
    assert contents(project.root) == {"dags/handlers.py": b"mine = True\n"}


def test_a_failure_half_way_leaves_no_file(project):
    project.write("dags/handlers", "a file, where a folder is needed\n")
    result = project.json("init", "--language", "go")
    assert result.status == 2
    assert "`dags/handlers`: it is not a folder" in result.diagnostics[0]["message"]
    assert list(contents(project.root)) == ["dags/handlers"]


def test_the_next_steps_name_a_bundle_that_would_not_be_found(project):
    assert "  coordinator run hello --bundle 'my flows'\n" in project.text("init", "--bundle", "my flows").stdout
    assert "  coordinator run hello\n" in project.text("init").stdout
