"""`check PATH`, `check --fix`, and a mistake that is repeated. None of these needs Airflow."""

import codecs

from tests.project import SCHEMA

LOAD = "@task_handler\ndef load(region: str = 'us', limit: int = 1): ..."


def test_paths_choose_what_is_reported_and_what_fails(project):
    project.handlers(LOAD)
    project.dag("tasks: [{id: load, run: {regoin: eu}}]", "bad")
    project.dag("tasks: [{id: load, run: {}}]", "good")
    project.write("elsewhere/other.py", "")

    good = project.text("check", "dags/good.yaml")

    assert (good.status, good.stdout) == (0, "Checked 2 stubs in 2 Dags: no problems (1 in other files not shown)\n")
    assert project.json("check", "dags/good.yaml", "dags/bad.yaml").codes == ["unknown-argument"]
    stranger = project.json("check", "elsewhere")
    assert (stranger.status, stranger.codes) == (2, ["usage"])


def test_a_mistake_in_many_dags_is_printed_once_with_its_places_and_listed_for_each_in_json(project):
    project.handlers(LOAD)
    for number in range(30):
        project.dag("tasks: [{id: load, run: {regoin: eu}}]", f"d{number:02}")

    text = project.text("check").stdout

    assert text.count("has no parameter `regoin`") == 1
    assert all(f"dags/d{number:02}.yaml:3:26\n" in text for number in range(30))
    assert text.endswith("30 errors, of which --fix can mend 30\n")
    assert len(project.json("check").diagnostics) == 30


def test_fix_mends_what_is_certain_and_keeps_every_other_byte(project):
    def saved(text):
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    first_line = "{tasks: [{id: é}, {id: load, run: {%s: eu, %s: 2}, needs: [é]}],\n"
    rest = f"{SCHEMA.strip()},\ndag_id: d, params: {{country: uk}}}}"
    body = """\
from handler_sdk import *
@task_handler
def load(region: str = "us", limit: int = 1):
    return "é", get_current_context()["%s"], get_current_context()["params"]["contry"]
"""
    dag = project.write("kept/d.yaml", saved(first_line % ("regoin", "limt") + rest))
    handlers = project.write("dags/handlers.py", saved(body % "logical_dates"))
    (project.root / "dags/d.yaml").symlink_to(dag)
    handlers.chmod(0o751)
    (project.root / "twin").hardlink_to(handlers)
    inode = handlers.stat().st_ino

    result = project.json("check", "--fix")

    assert sorted(fix["new"] for fix in result.report["fixed"]) == ["limit", "logical_date", "region"]
    assert (result.status, result.codes) == (0, ["undeclared-param"])
    assert dag.read_bytes() == saved(first_line % ("region", "limit") + rest)
    assert handlers.read_bytes() == saved(body % "logical_date")
    assert (handlers.stat().st_mode & 0o777, (project.root / "dags/d.yaml").is_symlink()) == (0o751, True)
    assert (handlers.stat().st_ino, (project.root / "twin").read_bytes()) == (inode, handlers.read_bytes())


def test_fix_takes_back_an_edit_that_would_break_another_dag_and_leaves_other_paths_alone(project):
    project.handlers("@task_handler\ndef load(shops: int = 1): ...\n@task_handler\ndef send(shop: int = 1): ...")
    shared = project.dag("tasks: [{id: load, run: &both {shop: 1}}, {id: send, run: *both}]", "shared")
    other = project.dag("tasks: [{id: start, retires: 1}]", "other")
    before = shared.read_text(), other.read_text()

    result = project.json("check", "--fix", "dags/shared.yaml")

    assert (result.report["fixed"], result.codes) == ([], ["unknown-argument"])
    assert result.diagnostics[0]["fix"]["certain"]
    assert (shared.read_text(), other.read_text()) == before
