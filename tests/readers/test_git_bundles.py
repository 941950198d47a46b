import json
import os
import socket
from pathlib import Path

import pytest

from coordinator import Project
from tests.project import SCHEMA, eventually
from tests.repositories import Repository

DAG = SCHEMA + "dag_id: d\ntasks:\n  - {id: first, run: {}}\n  - {id: second, needs: [first], run: {}}\n"
HANDLERS = """
    import os, pathlib, time
    from handler_sdk import task_handler

    @task_handler(dag_id="d", task_id="first")
    def wait():
        pathlib.Path("started").touch()
        while pathlib.Path("hold").exists():
            time.sleep(0.02)
        return pathlib.Path(__file__).with_name("version.txt").read_text()

    @task_handler(dag_id="d", task_id="second")
    def read():
        assert not pathlib.Path("fail").exists()
        return pathlib.Path(__file__).with_name("version.txt").read_text()
"""


@pytest.fixture
def repository(project):
    made = Repository(project.root / "upstream")
    made.commit(
        {"dags/d.yaml": DAG, "dags/handlers.py": HANDLERS, "dags/version.txt": "one", "setup.py": "raise SystemExit"}
    )
    return made


def track(project, repository, **kwargs):
    entry = repository.entry("code", **{"subdir": "dags"} | kwargs)
    project.write("airflow.cfg", f"[dag_processor]\ndag_bundle_config_list = {json.dumps([entry])}\n")


def test_only_the_subdir_is_loaded_and_each_run_follows_the_branch(project, repository):
    track(project, repository)
    before = project.json("run", "d")
    assert (before.values, before.diagnostics) == ({"first": "one", "second": "one"}, [])
    repository.commit({"dags/version.txt": "two"})
    assert project.json("run", "d").values == {"first": "two", "second": "two"}


def test_a_warm_project_resumes_on_the_latest_commit_when_it_is_asked_to(project, repository):
    track(project, repository)
    failing = project.write("fail", "")
    with Project(directory=project.root, home=project.home) as warm:
        assert warm.run("d").state == "failed"
        failing.unlink()
        repository.commit({"dags/version.txt": "two"})
        assert warm.resume(latest=True).task("second").return_value == "two"


@pytest.mark.parametrize("kind", ["branch", "tag", "commit"])
def test_tracking_ref_names_a_branch_a_tag_or_a_commit(project, repository, kind):
    repository.git("branch", "release/1")
    repository.git("tag", "--annotate", "--message=The first", "v1")
    refs = {"branch": "release/1", "tag": "v1", "commit": repository.git("rev-parse", "HEAD")}
    repository.commit({"dags/version.txt": "two"})
    track(project, repository, tracking_ref=refs[kind])
    assert project.json("run", "d").values["second"] == "one"


def test_uncommitted_edits_are_not_run_and_the_repository_is_left_alone(project, repository):
    track(project, repository)
    (repository.path / "dags/version.txt").write_text("draft")
    assert project.json("run", "d").values["second"] == "one"
    assert repository.git("status", "--porcelain") == "M dags/version.txt"


def test_a_run_keeps_its_commit_while_another_command_fetches_a_newer_one(project, repository):
    track(project, repository)
    hold = project.write("hold", "")
    running = project.start("run", "d", "--format", "json")
    eventually((project.root / "started").exists)
    repository.commit({"dags/version.txt": "two"})
    assert project.json("check").status == 0
    hold.unlink()
    assert project.finish(running).values == {"first": "one", "second": "one"}


def test_a_resumed_run_keeps_its_commit_even_if_the_branch_was_rewritten(project, repository):
    track(project, repository)
    fail = project.write("fail", "")
    failed = project.json("run", "d")
    assert failed.states == {"first": "success", "second": "failed"}
    (repository.path / "dags/version.txt").write_text("two")
    repository.git("commit", "--all", "--amend", "--no-edit")
    fail.unlink()
    assert project.json("run", "d").values["second"] == "two"
    assert project.json("resume", failed.report["run_id"]).values == {"first": "one", "second": "one"}


def test_the_url_can_come_from_a_connection(project, repository):
    track(project, repository, repo_url=None, git_conn_id="code")
    project.env["AIRFLOW_CONN_CODE"] = json.dumps({"conn_type": "git", "host": str(repository.path)})
    assert project.json("check").report["dags"] == ["d"]


def test_ssh_is_given_the_options_of_the_connection_and_the_others_are_named(project, repository):
    ssh = project.root / "bin/ssh"
    project.write(
        "bin/ssh",
        """\
        #!/bin/sh
        for word; do [ "$last" != -i ] || key=$word; last=$word; done
        { echo "$key"; cat "$key"; "$SSH_ASKPASS" "Enter passphrase:"; echo "$*"; } >seen
        exec sh -c "$last"
        """,
    )
    ssh.chmod(0o755)
    extra = {"private_key": "one\r\ntwo", "private_key_passphrase": "it's", "ssh_port": 2222, "key_file": ""}
    extra |= {"known_hosts_file": "known hosts", "strict_host_key_checking": "yes", "github_app_id": "7"}
    project.env["AIRFLOW_CONN_GIT_DEFAULT"] = json.dumps({"conn_type": "git", "extra": extra})
    project.env["PATH"] = f"{ssh.parent}:{os.environ['PATH']}"
    track(project, repository, repo_url=f"ssh://git@localhost{repository.path}")

    report = project.json("check").report

    assert report["dags"] == ["d"]
    [warning] = report["diagnostics"]
    assert "without `github_app_id`" in warning["message"]
    key, *secrets, arguments = (project.root / "seen").read_text().splitlines()
    assert secrets == ["one", "two", "it's"]
    assert not Path(key).exists()
    assert '-o Port=2222 -o StrictHostKeyChecking=yes -o UserKnownHostsFile="known hosts" -i' in arguments


@pytest.mark.parametrize(
    ("kwargs", "cause"),
    [
        ({"tracking_ref": "mian"}, "no branch, tag or commit `mian`"),
        ({"tracking_ref": "--all"}, "no branch, tag or commit `--all`"),
        ({"subdir": "dag"}, "no folder `dag`"),
        ({"subdir": "../.."}, "no folder `../..`"),
        ({"repo_url": "no-such-folder"}, "does not appear to be a git repository"),
        ({"repo_url": None}, "needs a `repo_url`"),
    ],
)
def test_a_bundle_that_cannot_be_fetched_is_a_configuration_error(project, repository, kwargs, cause):
    project.env["LC_ALL"] = "C"
    track(project, repository, **kwargs)
    result = project.json("check")
    assert (result.status, result.codes) == (2, ["unavailable-bundle"])
    assert cause in result.diagnostics[0]["message"]
    assert result.diagnostics[0]["line"] == 2


def test_a_token_in_the_url_is_neither_shown_nor_stored(project, repository):
    project.env["NO_PROXY"] = project.env["no_proxy"] = "127.0.0.1"
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        track(project, repository, repo_url=f"http://ci:t0ken-t0ken@127.0.0.1:{refusing.getsockname()[1]}/code.git")
        result = project.text("check")
    assert result.status == 2
    assert "t0ken" not in result.stdout + result.stderr
    assert not [path for path in project.home.rglob("*") if path.is_file() and b"t0ken" in path.read_bytes()]
