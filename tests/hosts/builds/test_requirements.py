"""A Python host's own libraries. The wheels are made here, so no test needs a package index."""

import hashlib
import shutil
import subprocess
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from coordinator.hosts.builds import environment
from coordinator.hosts.builds.environment import SDK_REQUIREMENT, Environment
from coordinator.model.diagnostics import DiagnosticError
from tests.project import REPOSITORY

PYPROJECT = '[project]\nname = "team"\nversion = "0"\nrequires-python = ">=3.11"\ndependencies = ["{}"]\n'
HANDLER = """
    import importlib.util, subprocess, click

    @handler
    def look() -> list:
        return [click.VERSION, subprocess.check_output("clicker", text=True), importlib.util.find_spec("grpc")]
"""


def add_wheel(index, name, version):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = '{version}'\ndef main(): print(VERSION, end='')",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name}er = {name}:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)


def add_installed(index, name):
    """A wheel of a library that is installed here, and of those that it needs."""
    installed = metadata.distribution(name)
    tag = installed.read_text("WHEEL").partition("Tag: ")[2].split()[0]
    with zipfile.ZipFile(index / f"{name.replace('-', '_')}-{installed.version}-{tag}.whl", "w") as wheel:
        for file in installed.files:
            if file.suffix != ".pyc" and file.name not in ("RECORD", "INSTALLER", "REQUESTED"):
                wheel.write(file.locate(), file)
            elif file.name == "RECORD":
                wheel.writestr(str(file), "")
    for needed in map(Requirement, installed.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            add_installed(index, needed.name)


@pytest.fixture
def index(tmp_path, monkeypatch):
    """It has two releases of a `click` that is not ours, and an old pydantic."""
    (folder := tmp_path / "index").mkdir()
    for name, version in (("click", "0.1"), ("click", "0.2"), ("pydantic", "1.10")):
        add_wheel(folder, name, version)
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{folder}"]\ncache-dir = "{tmp_path}/cache"')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    return folder


def planned(clone):
    job = clone.job()
    return Environment.of(job.manifest.requirements, None, job.settings)


def installed(clone):
    environment.ensure_installed(planned(clone), clone.job())
    return subprocess.check_output(planned(clone).folder / "bin/clicker", text=True)


def test_a_node_with_no_index_runs_the_published_libraries(index, project):
    add_installed(index, "pydantic")
    project.write("dags/team/handler-host.yaml", "requirements: requirements.txt")
    pins = project.write("dags/team/requirements.txt", "\ufeffclick==0.1  # older than ours\r\n".encode())
    project.handlers(HANDLER, "dags/team/handlers.py")
    project.dag("tasks: [{id: look, run: {}}]")
    project.env["AIRFLOW__COORDINATOR__BUILD_STORE"] = "store"

    assert [host["state"] for host in project.json("build").report["hosts"]] == ["published"]
    assert project.json("contract").status == 0
    shutil.rmtree(index)
    shutil.rmtree(project.home)
    project.env["AIRFLOW__COORDINATOR__ENVIRONMENTS_FOLDER"] = "elsewhere"

    result = project.json("run", "d")
    assert (result.codes, result.values) == ([], {"look": ["0.1", "0.1", None]})
    pins.write_text("click==0.2")
    assert project.json("contract", "--check").codes == ["stale-contract"]


def test_a_lock_file_is_obeyed_and_a_conflict_with_the_sdk_is_in_the_resolvers_words(index, clone):
    add_wheel(index, "pydantic", "2.11")
    clone.write({"handler-host.yaml": "requirements: pyproject.toml", "pyproject.toml": PYPROJECT.format("click")})
    subprocess.run(["uv", "lock", "--quiet"], cwd=clone.folder, check=True)
    add_wheel(index, "click", "0.3")
    assert installed(clone) == "0.2"

    with pytest.raises(DiagnosticError, match="lockfile"):
        installed(clone.write({"pyproject.toml": PYPROJECT.format("pydantic<2")}))
    subprocess.run(["uv", "lock", "--quiet"], cwd=clone.folder, check=True)
    with pytest.raises(DiagnosticError, match=r"pydantic>=2\.11 and pydantic==1\.10"):
        installed(clone)
    (clone.folder / "uv.lock").rename(clone.folder / "poetry.lock")
    with pytest.raises(DiagnosticError, match=r"cannot obey `poetry\.lock`"):
        installed(clone)
    (clone.folder / "poetry.lock").unlink()
    with pytest.raises(DiagnosticError, match="unsatisfiable"):
        installed(clone)
    assert installed(clone.write({"pyproject.toml": PYPROJECT.format("click")})) == "0.3"


def test_a_file_that_requires_hashes_need_not_list_what_the_sdk_needs(index, clone):
    add_wheel(index, "pydantic", "2.11")
    digest = hashlib.sha256(next(index.glob("click-0.1-*")).read_bytes()).hexdigest()
    pins = f"--require-hashes\nclick==0.1 --hash=sha256:{digest}"
    assert installed(clone.write({"handler-host.yaml": "requirements: r.txt", "r.txt": pins})) == "0.1"


def test_commits_share_an_environment_until_a_file_that_decides_it_changes(clone):
    deciding = ["base.txt", "pins/all.txt", "kit/kit.py", "vendor/old.whl"]
    clone.write(dict.fromkeys([*deciding, "click/handlers.py"], "") | {"handler-host.yaml": "requirements: r.txt"})
    clone.write({"r.txt": "-r base.txt\n--constraint=pins/all.txt\n-e ./kit[all]\nvendor/\\\nold.whl\nclick"})
    first = planned(clone).folder

    assert planned(clone.copy("later").write({"click/handlers.py": "edited", "kit/README.md": ""})).folder == first
    assert len({first, *(planned(clone.write({name: "# edited"})).folder for name in deciding)}) == 5


def test_the_sdk_asks_for_the_pydantic_that_the_project_declares():
    assert SDK_REQUIREMENT in tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"]


def test_another_interpreter_with_an_old_pydantic_is_refused_by_name(project):
    project.write("old/pydantic.py", "VERSION = '2.5.3'")
    project.write("dags/handler-host.yaml", "env: {PYTHONPATH: old}")
    project.handlers("@handler\ndef one(): ...")

    [error] = project.json("check").diagnostics

    assert "pydantic 2.5.3 is too old for the SDK" in error["message"]


def test_a_requirements_file_that_nothing_installs_is_compared_with_the_interpreter(project):
    met = "-r more.txt\n-c limits.txt\nPyYAML>=5 \\\n  --hash=sha256:0\nabsent; sys_platform == 'win32'\n-e ./kit\n"
    project.write("dags/team/requirements.txt", f"{met}click==0.1  # old")
    project.write("dags/team/more.txt", "no-such-library")
    project.write("dags/team/limits.txt", "another-library<2")
    project.write("dags/team/jobs/handlers.py", "from handler_sdk import task_handler\n@task_handler\ndef one(): ...")
    project.write("dags/scripts/requirements.txt", "click==0.1")
    project.write("dags/scripts/tool.py", "")

    found = project.json("check").diagnostics

    places = [(each["code"], Path(each["file"]).name, each["line"]) for each in found]
    assert places == [("unmet-requirement", "more.txt", 1), ("unmet-requirement", "requirements.txt", 7)]
    assert (
        f"`click==0.1` is required, and the handlers' interpreter has {metadata.version('click')}" in found[1].values()
    )
