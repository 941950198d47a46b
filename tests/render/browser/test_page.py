"""What the page says about a run."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from coordinator.runner.store.migrations import MIGRATIONS
from tests.project import Project
from tests.render.browser.pages import box, draw, entries

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='taken'\"> &amp; $data"
SECRETS = ("literal-secret", "pushed-token", "default-key", "returned-secret", "conf-secret")
HANDLERS = f"""
    from typing import Literal
    MARKUP = {MARKUP!r}

    @handler
    def load(note: str, password: str, api_key: str = "default-key") -> list[int]:
        print(note, password)
        context = get_current_context()
        echo = [password, context["params"]["token"]]
        context["ti"].xcom_push(MARKUP, {{"token": "pushed-token", "echo": echo}})
        return [1, 0, 2]

    @handler
    def invert(number: int, scale: int) -> float:
        attempt = get_current_context()["ti"].try_number
        print("try", attempt, "of", number)
        if not number:
            raise ValueError(f"on try {{attempt}}: {{MARKUP}}")
        return scale / number

    @handler
    def total(parts: list[float]) -> float: ...

    @handler
    def chatter() -> Literal[MARKUP]:
        print("first line\\n" + "filler\\n" * 500_000 + "last line")
        return MARKUP

    @handler
    def listen(text: str) -> list[int]:
        return [2**53 + 1, *range(20_000)]

    @handler
    def export(numbers: list[int]) -> File:
        file = File.new("numbers.csv", "text/csv")
        file.path.write_text("n" * 2048)
        return file
"""
DAG = f"""
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task

    @task.stub
    def load(note, password): ...
    @task.stub(retries=1, retry_delay=0)
    def invert(number, scale): ...
    @task.stub
    def total(parts): ...
    @task.stub
    def chatter(): ...
    @task.stub
    def listen(text): ...
    @task.stub
    def export(numbers): ...

    @task
    def log_in(region, user):
        print("made up returned-secret")
        return {{"user": user, "password": "returned-secret"}}

    @task(map_index_template="{{{{ task.op_kwargs['shop'] | upper }}}}")
    def push(shop, login):
        print("with", login["password"])

    with DAG("d"):
        total(invert.partial(scale=10).expand(number=load({MARKUP!r}, "literal-secret")))
        export(listen(chatter()))
        push.partial(login=log_in("eu", user="etl")).expand(shop=["oslo", "rome"])
        BashOperator(task_id="greet", bash_command="echo {{{{ ds }}}}\\necho done")
"""


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """A run that failed, failed again on a resume with another literal, and whose Dag was then broken."""
    project = Project(tmp_path_factory.mktemp("run"))
    project.handlers(HANDLERS)
    project.write("dags/d.py", DAG)
    conf = json.dumps({"note": MARKUP, "token": "conf-secret"})
    project.text("run", "d", "--conf", conf, "--logical-date", "2026-03-04")
    project.write("dags/d.py", DAG.replace("scale=10", "scale=20"))
    project.text("resume", "last", "--conf", conf)
    project.write("dags/d.py", "this is not Python")
    return project


@pytest.fixture(scope="module")
def failed_run(resumed):
    return draw(resumed, "--run", "last")


def test_the_policy_stops_a_script_from_making_markup_or_requests(visit, failed_run):
    page = visit(failed_run)
    refusal = page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }")
    assert refusal == "TypeError"
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    page.close()
    page.complaints.clear()


def test_the_colours_follow_the_readers_scheme(visit, failed_run):
    page = visit(failed_run)
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")


def test_diagnostics_mark_their_task_and_edge(visit, project):
    project.handlers("@handler\ndef load() -> str: ...\n@handler\ndef total(parts: list[int]): ...", "dags/<img>.py")
    project.dag("tasks: [{id: load, run: {}}, {id: total, run: {parts: {$x: load}, '<b>x</b>': 1}}]")
    page = visit(draw(project))
    expect(page.locator("#tally")).to_have_text("!2 errors")
    expect(page.locator(".box[data-severity=error] .title")).to_have_text("total")
    expect(page.locator(".edge[data-severity=error] text")).to_have_text("str")
    expect(page.locator("#details .diagnostic").last).to_contain_text("`<b>x</b>` cannot name an argument")
    expect(page.locator("#details dd").last).to_contain_text("dags/<img>.py")


def test_a_run_in_the_first_format_is_drawn_from_the_present_dag_or_without_one(visit, project):
    project.handlers("@handler\ndef early() -> list[int]: ...\n@handler\ndef late(numbers: list[int], limit: int): ...")
    project.dag("tasks: [{id: early, run: {}}, {id: late, run: {numbers: {$x: early}, limit: 99}}, {id: new}]")
    project.home.mkdir()
    with closing(sqlite3.connect(project.home / "runs.db")) as store, store:
        store.executescript(";".join([*MIGRATIONS[0], "PRAGMA user_version = 1"]))
        documents = json.dumps({"directory": str(project.root)}), json.dumps({"early": "a", "late": "b"})
        store.execute(
            "INSERT INTO runs VALUES (1, 'old', 'd', 'failed', 0, 100, 10902, ?, ?, ?, '{}', ?, ?)",
            [*["2026-01-01T00:00:00+00:00"] * 3, *documents],
        )
        inputs = '{"numbers":{"task":"early"},"limit":{"value":5}}'
        store.executemany(
            "INSERT INTO instances VALUES (1, ?, -1, ?, ?, ?, ?, ?, NULL, NULL, ?)",
            [
                ("early", "success", 1, 100, 101, None, "{}"),
                ("late", "failed", 2, 10901, 10902, "it broke", inputs),
                # No valid Dag has such an id.
                (MARKUP, "success", 1, 100, 101, None, None),
            ],
        )
        store.execute("INSERT INTO xcoms VALUES (1, 'early', -1, 'return_value', ?)", [b"[1,2]"])

    page = visit(draw(project, "--run", "old"))
    expect(page.locator(".try")).to_have_text([re.compile("only its log was kept"), re.compile("it broke1 s")])
    assert entries(page, "arguments") == {"numbers": "[1, 2]", "limit": "5"}
    expect(page.locator(".pause")).to_have_text("3 h later")
    assert page.locator(".bar").first.bounding_box()["width"] > page.locator(".track").first.bounding_box()["width"] / 3
    expect(box(page, "new").locator(".outcome")).to_have_text("○ not run")
    expect(page.locator("#notes")).to_contain_text("the graph shows it as it is now")
    page.locator(".box", has_text="removed").click()
    expect(page.locator("#details h2")).to_have_text(MARKUP)

    project.write("dags/d.yaml", "")
    page = visit(draw(project, "--run", "old"))
    assert entries(page, "arguments") == {"numbers": "[1, 2]", "limit": "5"}
    expect(page.locator("#notes")).to_contain_text("no longer loads")
