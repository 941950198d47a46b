"""Each explanation's example must give its code, and its remedy must remove it."""

import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.rule_files import all_codes
from coordinator.render.explain.catalogue import COMMANDS, explanations
from coordinator.render.explain.text import as_page
from tests.project import REPOSITORY, SCHEMA, TIME_LIMIT

DAG_IMPORTS = """\
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, Param, TaskGroup, dag, task
"""
HANDLER_IMPORTS = "from handler_sdk import Connection, get_current_context, task_handler\n"
COMMITTER = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
AT_START_UP = {Code.UNCHECKED_OPERATOR: "import sys; sys.modules['airflow'] = None"}
"""What makes this machine like the one that an example speaks of."""


def is_plain_check(explanation):
    """Such examples share one bundle, since importing Airflow takes longer than any of them."""
    names = {*explanation.mistaken, *explanation.mended}
    return all(name.startswith("dags/") for name in names) and explanation.code not in AT_START_UP


SHARED = [explanation for explanation in explanations().values() if is_plain_check(explanation)]
ALONE = [explanation for explanation in explanations().values() if not is_plain_check(explanation)]


def completed(name, text):
    """With what the examples leave out."""
    if name.endswith("handlers.py"):
        return HANDLER_IMPORTS + text
    if name.endswith("sales.py"):
        return DAG_IMPORTS + text
    if name.endswith("sales.yaml") and "$schema" not in text:
        return f"{SCHEMA}dag_id: sales\n{text}"
    return text


def test_every_code_is_explained_and_the_manual_says_the_same():
    assert explanations().keys() == set(all_codes().values())
    page = (REPOSITORY / "docs/reference/diagnostics.md").read_text()
    assert page == as_page(explanations().values()), "write it again with `python -m coordinator.render.explain`"


def test_the_examples_of_check_give_their_codes_and_their_remedies_give_nothing(project):
    for explanation in SHARED:
        for side in ("mistaken", "mended"):
            folder = f"{side}_{explanation.code.name.lower()}"
            for name, text in getattr(explanation, side).items():
                own_ids = re.sub(r"\bsales(?![a-z.])", folder, completed(name, text))
                project.write(name.replace("dags/", f"dags/{folder}/"), own_ids.encode())

    diagnostics = project.json("check").diagnostics

    found = {(Path(diagnostic["file"]).parts[1], diagnostic["code"]) for diagnostic in diagnostics}
    assert {(f"mistaken_{e.code.name.lower()}", e.code.slug) for e in SHARED} - found == set()
    assert [diagnostic for diagnostic in diagnostics if diagnostic["file"].startswith("dags/mended_")] == []


@pytest.mark.parametrize("explanation", ALONE, ids=lambda explanation: explanation.code.slug)
def test_an_example_gives_its_code_and_its_remedy_succeeds_without_it(project, explanation):
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    if explanation.code in AT_START_UP:
        project.env["PYTHONPATH"] = str(project.write("site/sitecustomize.py", AT_START_UP[explanation.code]).parent)

    def run(side):
        files, folder = getattr(explanation, side), project.root / side
        (folder / "dags").mkdir(parents=True)
        commands = files.pop(COMMANDS, "coordinator check")
        for name, text in files.items():
            project.write(f"{side}/{name}", completed(name, text).encode())
        env = {name: value for name, value in project.env.items() if name != "COORDINATOR_HOME"}
        env |= {"AIRFLOW_HOME": str(folder), "AIRFLOW__CORE__LOAD_EXAMPLES": "False", "PWD": str(folder), **COMMITTER}
        done = subprocess.run(["bash", "-c", commands], cwd=folder, env=env, capture_output=True, timeout=TIME_LIMIT)
        return done.returncode, (done.stdout + done.stderr).decode()

    (_, mistaken), (status, mended) = run("mistaken"), run("mended")

    code = re.compile(rf'\[{explanation.code}]|"code": "{explanation.code}"')
    assert code.search(mistaken), mistaken[-2000:]
    assert status == 0 and not code.search(mended), mended[-2000:]


def test_explain_prints_one_code_or_lists_them_and_suggests_for_a_typo(project):
    explanation = explanations()[Code("skipped-join")]

    one, listing, typo = (project.text("explain", *code) for code in (["skipped-join"], [], ["skiped-join"]))

    assert one.stdout.startswith("warning[skipped-join]\n")
    for part in (explanation.why, explanation.example, explanation.remedy):
        assert " ".join(part.split()) in " ".join(one.stdout.split())
    assert re.findall(r"^  (\S+)", listing.stdout, re.MULTILINE) == list(explanations())
    assert (typo.status, "did you mean `skipped-join`?" in typo.stderr) == (2, True)


def test_a_rules_code_is_a_warning_that_passes_through_json_as_itself():
    sent = [Diagnostic(code, "") for code in (Code("skipped-join"), Code.USAGE)]
    back = msgspec.json.decode(msgspec.json.encode(sent), type=list[Diagnostic])
    assert [(d.code is s.code, d.severity) for d, s in zip(back, sent, strict=True)] == [
        (True, "warning"),
        (True, "error"),
    ]
