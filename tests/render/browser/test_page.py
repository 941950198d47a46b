"""What the page says about a run."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from coordinator.runner.store.migrations import MIGRATIONS
from tests.project import Project, eventually
from tests.render.browser.pages import IN_FIREFOX, box, draw, entries, overlaps, row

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
        return shop

    @task
    def count(numbers, label): ...
    @task
    def gather(names): ...

    with DAG("d"):
        total(invert.partial(scale=10).expand(number=load({MARKUP!r}, "literal-secret")))
        numbers = listen(chatter())
        export(numbers)
        count(numbers, "all")
        gather(push.partial(login=log_in("eu", user="etl")).expand(shop=["oslo", "rome"]))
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


def test_the_graph_shows_languages_states_and_types_though_the_dag_is_broken(visit, failed_run):
    page = visit(failed_run)
    expect(page.locator("header .pill")).to_have_text("failed")
    expect(box(page, "load").locator(".caption")).to_have_text(["Python", "✓ success"])
    expect(box(page, "invert").locator(".outcome")).to_have_text("✕ 1 of 3 failed")
    expect(box(page, "total").locator(".outcome")).to_have_text("⊘ upstream failed")
    assert page.locator(".edge text").all_text_contents()[:2] == ["int", "list[float]"]


def test_the_page_opens_at_the_failure_and_each_try_has_its_own_arguments_error_and_log(visit, failed_run):
    page = visit(failed_run)
    details = page.locator("#details")
    expect(details.locator("h2")).to_have_text("invert[1]")
    expect(details.locator(".tries > *")).to_have_text(
        [re.compile(text) for text in ("try 1.*on try 1", "try 2.*on try 2", "^Resumed at", "try 3", "try 4")]
    )
    for number, scale in ((4, "20"), (1, "10"), (3, "20")):
        details.get_by_role("button", name=f"failed try {number}").click()
        assert entries(page, "arguments") == {"scale": scale, "number": "0"}
        expect(details.locator(".error")).to_contain_text(f"ValueError: on try {number}")
        expect(details.locator(".log")).to_contain_text(f"try {number} of 0\nTraceback")
        expect(details.locator(".try.selected .took")).to_have_text(re.compile(r"^[\d.]+ m?s$"))
    details.locator(".cell").last.click()
    assert entries(page, "arguments") == {"scale": "10", "number": "2"}
    expect(details.locator("#arguments")).to_contain_text("from load")
    expect(details.locator("#result .value")).to_have_text("5.0")
    expect(page.locator("#timeline .selected .name")).to_have_text("invert[2]")


def test_the_timeline_shows_every_try_the_resume_and_what_it_kept(visit, failed_run):
    page = visit(failed_run)
    expect(page.locator("#heading")).to_contain_text("resumed once")
    expect(page.locator("#resumes")).to_contain_text("kept 12 instances and ran 1")
    expect(page.locator(".pause")).to_have_text(re.compile("^resumed .* later$"))
    expect(page.locator(".axis > .took")).to_contain_text("in all")
    expect(row(page, "invert[0]").locator(".fate")).to_have_text("kept")
    expect(row(page, "invert[1]").locator(".took")).to_contain_text("rerun4 tries")
    resume = page.locator(".cut.resume").bounding_box()["x"]
    bars = row(page, "invert[1]").locator(".bar").all()
    assert [bar.bounding_box()["x"] >= resume for bar in bars] == [False, False, True, True]
    first, second = (row(page, name).locator(".bar").bounding_box() for name in ("chatter", "listen"))
    assert first["x"] < second["x"]
    expect(row(page, "total").locator(".track")).to_have_text("upstream failed")
    row(page, "listen").click()
    expect(page.locator(".box.selected .title")).to_have_text("listen")
    page.set_viewport_size({"width": 360, "height": 700})
    eventually(lambda: overlaps(page.locator(".mark")) == [])


def test_plain_tasks_and_operators_show_their_arguments_rendered_fields_and_names(visit, failed_run):
    page = visit(failed_run)
    box(page, "log_in").click()
    assert entries(page, "arguments") == {"region": '"eu"', "user": '"etl"'}
    expect(page.locator(".log")).to_contain_text("Returned value was: {'user': 'etl', 'password': '***'}")
    box(page, "push").click()
    expect(page.locator(".cell")).to_have_text(["OSLO", "ROME"])
    expect(row(page, "push[1]")).to_contain_text("ROME")
    given = {name: json.loads(text) for name, text in entries(page, "arguments").items()}
    assert given == {"shop": "oslo", "login": {"user": "etl", "password": "***"}}
    box(page, "gather").click()
    assert entries(page, "arguments") == {"names": '["oslo", "rome"]'}
    box(page, "count").click()
    given = entries(page, "arguments")
    assert (given["numbers"].split()[:3], given["label"]) == (["[", f"{2**53 + 1},", "0,"], '"all"')
    box(page, "greet").click()
    assert entries(page, "rendered-fields") == {"bash_command": "echo 2026-03-04\necho done"}


def test_a_long_value_opens_further_and_names_a_command_that_prints_it_all(visit, resumed, failed_run):
    page = visit(failed_run, "#export")
    value = page.locator("#arguments .value")
    expect(value).to_have_text(re.compile(rf"^\[\s+{2**53 + 1},[\s\d,]+ 5,$"))
    page.locator("#arguments .more").click()
    expect(value).to_contain_text(" 3000,")
    _, *command = page.locator("#arguments .command").text_content().split()
    assert json.loads(resumed.text(*command).stdout) == [2**53 + 1, *range(20_000)]


def test_a_file_is_shown_as_a_file(visit, resumed, failed_run):
    file = visit(failed_run, "#export").locator("#result .file")
    expect(file).to_contain_text("numbers.csvtext/csv, 2 KiB")
    assert (resumed.root / file.locator("code").text_content()).read_text() == "n" * 2048


def test_a_long_log_keeps_its_start_and_its_end_and_names_a_command_that_prints_it_all(visit, resumed, failed_run):
    page = visit(failed_run, "#chatter")
    log = page.locator(".log").text_content()
    assert re.fullmatch(r"first line\n(filler\n)+.*bytes left out.*\n(filler\n)+last line\n", log)
    _, *command = page.locator("#log .command").text_content().split()
    assert resumed.text(*command).stdout.count("filler") == 500_000
    assert failed_run.stat().st_size < 750_000


def test_markup_in_a_value_a_log_or_an_error_stays_text(visit, failed_run):
    page = visit(failed_run)
    expect(page.locator("#details .error")).to_contain_text(MARKUP)
    box(page, "load").click()
    expect(page.locator(".log")).to_contain_text(MARKUP)
    assert json.loads(entries(page, "arguments")["note"]) == MARKUP
    assert list(entries(page, "other-xcoms")) == [MARKUP]
    box(page, "chatter").click()
    assert json.loads(page.locator("#result .value").text_content()) == MARKUP
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_secrets_are_not_in_the_file(resumed, failed_run):
    assert [secret for secret in SECRETS if secret in failed_run.read_text()] == []
    logs = "".join(resumed.text("logs", "last", "push").stdout.splitlines())
    assert logs.count("with ***") == 2


def test_the_policy_stops_a_script_from_making_markup_or_requests(visit, failed_run):
    page = visit(failed_run)
    refusal = page.evaluate("() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }")
    assert refusal == "TypeError"
    assert page.evaluate("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"
    page.close()
    page.complaints.clear()


@pytest.mark.skipif(IN_FIREFOX, reason="Playwright cannot set its scheme")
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


def test_an_argument_is_never_shown_as_the_result_that_has_replaced_it(visit, project):
    project.handlers(
        """
        @handler
        def make() -> list[int]:
            return [get_current_context()["ti"].try_number] * 5000

        @handler
        def use(numbers: list[int]): ...
        """
    )
    project.dag("tasks: [{id: make, run: {}}, {id: use, run: {numbers: {$x: make}}}]")
    project.text("run", "d")
    project.text("resume", "last", "--from", "make")
    page = visit(draw(project, "--run", "last"), "#use")
    expect(page.locator("#resumes")).to_contain_text("from make: kept 0 instances and ran 2")
    assert entries(page, "arguments")["numbers"].split()[:2] == ["[", "2,"]
    page.locator(".try").first.click()
    assert entries(page, "arguments") == {"numbers": None}
    expect(page.locator("#arguments")).to_contain_text("its producer has run again since")


def test_a_dag_with_no_tasks_has_a_page(visit, project):
    project.dag("tasks: []")
    expect(visit(draw(project)).locator("#heading")).to_contain_text("0 tasks")


def test_a_task_is_shown_as_running_until_its_run_is_killed(visit, project):
    project.handlers("import pathlib, time\n@handler\ndef wait(at: str):\n pathlib.Path(at).touch()\n time.sleep(600)")
    project.dag(f"tasks: [{{id: first}}, {{id: wait, run: {{at: '{project.root}/began'}}}}]")
    process = project.start("run", "d")
    eventually((project.root / "began").exists)
    eventually(lambda: "Python, running" in project.text("graph", "d", "--run", "last").stdout)
    page = visit(draw(project, "--run", "last"))
    expect(page.locator("#heading")).to_contain_text("so far, as of")
    expect(page.locator("#details .pill")).to_have_text("running")
    expect(page.locator("#arguments, #declared-arguments")).to_contain_text("began")
    expect(row(page, "wait").locator(".took")).to_contain_text("so far")
    assert row(page, "wait").locator(".bar").bounding_box()["width"] > 20

    process.kill()
    process.wait()
    page = visit(draw(project, "--run", "last"))
    expect(page.locator("header .pill")).to_have_text("interrupted")
    expect(page.locator("#details .error")).to_have_text("the run was killed")
    expect(page.locator("[data-state=running]")).to_have_count(0)
    expect(page.locator("#heading")).to_contain_text("took at least")
    length = row(page, "wait").locator(".took").text_content()
    assert re.fullmatch(r"≥ [\d.]+ m?s", length)
    assert row(page, "wait").locator(".bar").bounding_box()["width"] > 20

    project.handlers("@handler\ndef wait(at: str): ...")
    project.text("resume", "last")
    expect(visit(draw(project, "--run", "last"), "#wait").locator(".try .took").first).to_have_text(length)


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
