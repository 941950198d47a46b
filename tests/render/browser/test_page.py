import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.project import Project

MARKUP = "</script><!--<script><img src=x onerror=\"document.title='taken'\"> &amp; $data"
HANDLERS = f"""
    from typing import Literal
    MARKUP = {MARKUP!r}

    @handler
    def load(note: str, password: str, api_key: str = "default-key") -> list[int]:
        print(note, password)
        get_current_context()["ti"].xcom_push(MARKUP, {{"token": "pushed-token", "echo": password}})
        return [1, 0, 2]

    @handler
    def invert(number: int) -> float:
        print("try", get_current_context()["ti"].try_number, "of", number)
        if not number:
            raise ValueError(MARKUP)
        return 1 / number

    @handler
    def total(parts: list[float]) -> float: ...

    @handler
    def chatter() -> Literal[MARKUP]:
        print("first line\\n" + "filler\\n" * 500_000 + "last line")
        return MARKUP

    @handler
    def listen(text: str): ...
"""
DAG = f"""
    from airflow.sdk import DAG, task

    @task.stub
    def load(note, password): ...
    @task.stub(retries=1, retry_delay=0)
    def invert(number): ...
    @task.stub
    def total(parts): ...
    @task.stub
    def chatter(): ...
    @task.stub
    def listen(text): ...

    with DAG("d"):
        total(invert.expand(number=load({MARKUP!r}, "hunter2-secret")))
        listen(chatter())
"""


def draw(project, *arguments):
    result = project.text("graph", "d", "--output", "d.html", *arguments)
    assert result.status == 0, result.stderr
    return project.root / "d.html"


def box(page, task_id):
    return page.locator(".box").filter(has=page.locator(f"text.title:text-is({json.dumps(task_id)})"))


@pytest.fixture(scope="module")
def failed_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("run"))
    project.handlers(HANDLERS)
    project.write("dags/d.py", DAG)
    project.text("run", "d", "--conf", json.dumps({"note": MARKUP}))
    return draw(project, "--run", "last")


def test_the_graph_shows_languages_states_and_types(visit, failed_run):
    page = visit(failed_run)
    expect(page.locator("header .pill")).to_have_text("failed")
    expect(box(page, "load").locator(".caption")).to_have_text(["Python", "success"])
    expect(box(page, "invert").locator(".outcome")).to_have_text("1 of 3 failed")
    expect(box(page, "total").locator(".outcome")).to_have_text("upstream failed")
    assert page.locator(".edge text").all_text_contents()[:2] == ["int", "list[float]"]


def test_the_page_opens_at_the_failure_and_every_try_and_instance_can_be_read(visit, failed_run):
    page = visit(failed_run)
    details = page.locator("#details")
    expect(details.locator("h2")).to_have_text("invert[1]")
    expect(details.locator(".log")).to_contain_text("try 2 of 0")
    expect(details.locator(".log")).to_contain_text("Traceback")
    details.get_by_role("button", name="try 1").click()
    expect(details.locator(".log")).to_contain_text("try 1 of 0")
    details.locator(".cell").nth(2).click()
    expect(details.locator(".result")).to_have_text("0.5")
    expect(page.locator("#timeline .selected .name")).to_have_text("invert[2]")


def test_the_timeline_puts_a_task_after_its_upstream(visit, failed_run):
    page = visit(failed_run)
    rows = page.locator("#timeline .row")
    expect(rows).to_have_count(7)
    first, second = (rows.filter(has_text=name).locator(".bar").bounding_box() for name in ("chatter", "listen"))
    assert first["x"] < second["x"]
    expect(rows.last).to_have_text("totalupstream failed")
    rows.filter(has_text="listen").click()
    expect(page.locator(".box.selected .title")).to_have_text("listen")


def test_a_long_log_keeps_its_start_and_its_end(visit, failed_run):
    page = visit(failed_run)
    box(page, "chatter").click()
    log = page.locator(".log").text_content()
    assert log.startswith("first line\n")
    assert log.endswith("last line\n")
    assert "bytes left out" in log
    assert failed_run.stat().st_size < 400_000


def test_markup_in_a_value_a_log_or_an_error_stays_text(visit, failed_run):
    page = visit(failed_run)
    expect(page.locator("#details .error")).to_contain_text(MARKUP)
    box(page, "load").click()
    expect(page.locator(".log")).to_contain_text(MARKUP)
    expect(page.locator("dt").first).to_have_text(MARKUP)
    box(page, "chatter").click()
    assert json.loads(page.locator(".result").text_content()) == MARKUP
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_secrets_are_not_in_the_file(failed_run):
    text = failed_run.read_text()
    assert [secret for secret in ("hunter2-secret", "pushed-token", "default-key") if secret in text] == []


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
    expect(page.locator("header .tally")).to_have_text("2 errors")
    expect(page.locator(".box[data-severity=error] .title")).to_have_text("total")
    expect(page.locator(".edge[data-severity=error] text")).to_have_text("str")
    expect(page.locator("#details .diagnostic").last).to_contain_text("`<b>x</b>` cannot name an argument")
    expect(page.locator("#details dd").last).to_contain_text("dags/<img>.py")


def test_a_long_wait_is_cut_from_the_timeline_and_markup_in_an_id_stays_text(visit, project):
    project.dag("tasks: [{id: early}, {id: late}]")
    project.text("run", "d")
    # No valid Dag has such an id, and no test can wait three hours.
    with closing(sqlite3.connect(project.home / "runs.db")) as store, store:
        store.execute("UPDATE instances SET started = 100, ended = 101")
        store.execute(
            "UPDATE instances SET started = 10901, ended = 10902, task_id = ? WHERE task_id = 'late'", [MARKUP]
        )
    page = visit(draw(project, "--run", "last"))
    expect(page.locator(".pause")).to_have_text("3 h later")
    assert page.locator(".bar").first.bounding_box()["width"] > page.locator(".track").first.bounding_box()["width"] / 3
    page.locator("#timeline .row").last.click()
    expect(page.locator("#details h2")).to_have_text(MARKUP)


def test_a_task_is_found_among_hundreds(visit, project):
    tasks = [{"id": f"task_{n}", "needs": [f"task_{n // 3}"] if n else []} for n in range(400)]
    project.dag(f"tasks: {json.dumps(tasks)}")
    page = visit(draw(project))
    expect(page.locator(".box")).to_have_count(400)
    page.get_by_label("Find a task").fill("task_377")
    expect(page.locator(".box:not(.dimmed)")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.locator("#details h2")).to_have_text("task_377")
    expect(box(page, "task_377")).to_be_in_viewport(ratio=1)
    near = box(page, "task_377").bounding_box()["width"]
    page.get_by_role("button", name="Fit").click()
    assert box(page, "task_377").bounding_box()["width"] < near / 2
