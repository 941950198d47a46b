"""Contracts: writing them, checking against them, and finding breaking changes."""

import json
import shutil

import pytest

from tests.project import Project
from tests.readers.test_layout import LOCAL
from tests.repositories import Repository
from tests.toolchains import require

HANDLERS = """
    import os
    from handler_sdk import task_handler
    from shapes import Receipt
    import their_library

    @task_handler
    def send(to: str, token: str = os.environ.get("MAIL_TOKEN", "")) -> Receipt:
        return Receipt(1)
"""
SHAPES = "from dataclasses import dataclass\n@dataclass\nclass Receipt:\n    number: int\n"
CONTRACT = "dags/handler-contract.json"


@pytest.fixture
def shop(project, tmp_path_factory):
    """Its handlers need a library that only `shop.with_library` has."""
    project.dag("tasks: [{id: send, run: {to: ada}}]")
    project.write("dags/mail.py", HANDLERS)
    project.write("dags/shapes.py", SHAPES)
    libraries = tmp_path_factory.mktemp("libraries")
    (libraries / "their_library.py").touch()
    project.with_library = Project(project.root)
    project.with_library.env |= {"PYTHONPATH": str(libraries), "MAIL_TOKEN": "opensesame"}
    return project


def states(result):
    return result.status, [contract["state"] for contract in result.report["contracts"]]


def test_a_matching_contract_stands_in_for_its_host_until_a_source_changes(shop):
    assert states(shop.json("contract", "--check")) == (1, ["missing"])
    assert states(shop.json("contract")) == (1, ["failed"])
    assert not (shop.root / CONTRACT).exists()
    assert states(shop.with_library.json("contract")) == (0, ["written"])
    text = (shop.root / CONTRACT).read_text()
    assert json.loads(text)["sources"]["files"] == ["mail.py", "shapes.py"]
    assert "opensesame" not in text
    assert str(shop.root) not in text

    shop.dag("tasks: [{id: send, run: {to: 1}}]", "e")
    shop.write("dags/shapes.py", SHAPES.replace("\n", "\r\n").encode())
    assert shop.json("check").codes == ["invalid-argument"]
    assert "def send(to: Arg[str]" in shop.json("stubs", "d").report["source"]
    assert shop.json("run", "d").codes == ["import-failed"]
    assert shop.with_library.json("run", "d").values == {"send": {"number": 1}}

    shop.write("dags/shapes.py", f"{SHAPES}    # edited\n")
    assert shop.json("contract", "--check").codes == ["stale-contract"]
    assert sorted(shop.with_library.json("check").codes) == ["invalid-argument", "outdated-contract"]


def test_a_contract_that_is_damaged_edited_or_incomplete_is_reported(shop):
    shop.with_library.json("contract")
    text = (shop.root / CONTRACT).read_text()
    forms = {
        text.replace("\n", "\r\n").encode("utf-8-sig"): [],
        f"<<<<<<< ours\n{text}".encode(): ["invalid-contract"],
        text.replace('"version": 1', '"version": 2').encode(): ["invalid-contract"],
        text.replace('"required": true', '"required": []').encode(): ["invalid-contract"],
        text.replace('"required": true', '"required": false').encode(): ["stale-contract"],
    }
    for data, codes in forms.items():
        shop.write(CONTRACT, data)
        assert shop.json("contract", "--check").codes == codes

    shop.write(CONTRACT, text)
    shop.write("dags/more.py", "from mail import task_handler")
    assert "`more.py` has been added" in shop.json("contract", "--check").diagnostics[0]["message"]


def test_a_file_with_a_dag_and_a_handler_is_still_imported_and_a_started_host_is_compared(project):
    source = """
        import os
        from airflow.sdk import DAG, task, task_handler

        @task_handler(name="one")
        def implementation(size: {"text": str, "": int}[os.environ.get("SIZE", "")]): ...

        @task.stub
        def one(size): ...

        with DAG("d"):
            one(size=1)
    """
    project.write("dags/d.py", source)
    project.json("contract")

    assert project.json("check").report == {"dags": ["d"], "diagnostics": [], "unchecked": []}
    project.env["SIZE"] = "text"
    refused = project.json("run", "d")
    assert (refused.codes, refused.tasks) == (["contract-mismatch"], {})


def test_a_folder_with_only_a_contract_can_be_checked_against_but_not_run(shop):
    shop.with_library.json("contract")
    (shop.root / "dags/mail").mkdir()
    shutil.move(shop.root / CONTRACT, shop.root / "dags/mail")
    (shop.root / "dags/mail.py").unlink()

    assert shop.json("check").codes == []
    assert shop.json("run", "d").codes == ["host-failed"]


def test_a_breaking_change_is_found_from_a_ref_or_a_file_and_nothing_is_written(project):
    repository = Repository(project.root / "handlers")
    head = "from handler_sdk import task_handler\n@task_handler\n"
    repository.commit({"mail.py": f"{head}def send(to: str): ..."})
    against = ("contract", "--bundle", "handlers", "--against")
    assert project.json(*against, "main").codes == ["outdated-contract"]
    project.json("contract", "--bundle", "handlers")
    repository.commit({})

    project.write("handlers/mail.py", f"{head}def send(to: str | int, copy: bool = False): ...")
    assert states(project.json(*against, "main")) == (0, ["compared"])

    project.write("handlers/mail.py", f"{head}def send(address: str): ...")
    for earlier in ("main", "handlers/handler-contract.json"):
        result = project.json(*against, earlier)
        assert [(each["code"], each["file"]) for each in result.diagnostics] == [
            ("breaking-change", "handlers/mail.py")
        ]
        assert result.status == 1
    assert project.json(*against, "absent").status == 2
    assert repository.git("status", "--porcelain") == "M mail.py"


def test_a_working_copy_replaces_a_bundle_by_name_and_is_never_passed_over_in_silence(project):
    repository = Repository(project.root / "remote")
    head = "from handler_sdk import task_handler\n@task_handler\n"
    repository.commit({"mail.py": f"{head}def send(to: str): ..."})
    project.write("copy/mail.py", f"{head}def send(address: str = ''): ...")
    project.dag("tasks: [{id: send, queue: mail, run: {to: ada}}]")
    bundles = [{"name": "dags", "classpath": LOCAL}, repository.entry("mailers")]
    routed = {"classpath": "coordinator.airflow.PythonCoordinator", "kwargs": {"task_handler_bundle_name": "mailers"}}
    project.env |= {
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
        "AIRFLOW__SDK__COORDINATORS": json.dumps({"mail": routed}),
        "AIRFLOW__SDK__QUEUE_TO_COORDINATOR": json.dumps({"mail": "mail"}),
    }

    [warning] = project.json("check", "--bundle", "copy").diagnostics

    assert (warning["code"], "--bundle mailers=" in warning["hint"]) == ("shadowed-bundle", True)
    assert project.json("check", "--bundle", "mailers=copy").codes == ["unknown-argument"]


def test_the_contract_of_a_built_host_holds_in_a_clone_that_has_no_toolchain(project, tmp_path_factory):
    require("go", "git")
    author = Project(project.root / "author")
    repository = Repository(author.root)
    author.json("init", "--language", "go")
    assert states(author.json("contract")) == (0, ["written"])
    repository.commit({})
    clone = Project(tmp_path_factory.mktemp("clone"))
    repository.git("clone", "--config", "core.autocrlf=true", ".", clone.root)
    clone.env["PATH"] = "/absent"

    assert clone.json("check", "--strict").report == {"dags": ["hello"], "diagnostics": [], "unchecked": []}
    assert states(clone.json("contract", "--check")) == (0, ["current"])
    assert not list(clone.root.rglob(".handler-host.stamp"))


def test_named_handlers_are_listed_and_their_generated_stubs_find_them(project):
    project.handlers("@task_handler(name='send-mail')\ndef send(to: str): ...\n@handler\ndef own(): ...")
    listed = project.json("handlers").report["handlers"]
    assert [(each["dag_id"], each["task_id"], each["name"]) for each in listed] == [
        (None, None, "send-mail"),
        ("d", "own", None),
    ]
    assert "def own" not in project.write("dags/generated.py", project.text("stubs").stdout).read_text()

    head = "from airflow.sdk import DAG\nfrom generated import send_mail\n"
    project.write("dags/e.py", f"{head}with DAG('e'):\n    send_mail('a'), send_mail('b')")

    assert project.json("check").report == {"dags": ["e"], "diagnostics": [], "unchecked": []}
