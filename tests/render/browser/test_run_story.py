"""What the page says of other runs, of what tasks were given, of resumes, and of tables."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.project import Project
from tests.render.browser.pages import PHONE, box, draw, entries, overlaps, row

MARKUP = "<img src=x onerror=alert(1)>"
SECRETS = ("cell-secret", "conf-secret", "late-secret", "event-secret")
DAGS = f"""
    import pandas as pd
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.sdk import DAG, Asset, Metadata, task
    from airflow.sdk.log import mask_secret

    ORDERS = Asset("orders", "s3://shop/orders")
    LONG = "the same long start " * 6

    @task(outlets=[ORDERS], task_display_name="Tell everyone")
    def publish():
        yield Metadata(ORDERS, {{"rows": 3, "api_key": "event-secret"}})

    @task
    def shops():
        return ["oslo", "rome"]

    @task
    def price(catalog, shop): ...

    @task
    def weigh(record): ...

    @task
    def combine(loud, pairs): ...

    @task
    def frame(params):
        cells = [{MARKUP!r}, params["token"], "late-secret", *["more"] * 99_997]
        return pd.DataFrame({{"note": cells, "amount": 1.5, "password": "cell-secret"}})

    @task
    def hide(orders):
        mask_secret(orders["note"][2])

    @task.stub
    def export(): ...
    @task.stub
    def total(orders): ...

    with DAG("d", params={{"token": ""}}):
        publish()
        TriggerDagRunOperator(task_id="start_audit", trigger_dag_id="audit", trigger_run_id="a", reset_dag_run=True)
        names = shops()
        price.partial(catalog=list(range(2000))).expand(shop=names)
        weigh.expand(record=[{{"a": LONG, "b": [1, 2], "zone": zone}} for zone in ("east", "west")])
        combine(names.map(str.upper), {{"both": names.zip(names), "n": 1}})
        BashOperator.partial(task_id="copy").expand(bash_command=[f"echo {{LONG}} {{n}}.csv" for n in "xy"])
        hide(frame())
        total(export())

    @task
    def fail(why):
        raise ValueError(why)

    with DAG("audit"):
        fail("the books are off")

    with DAG("again"):
        TriggerDagRunOperator(task_id="redo", trigger_dag_id="audit", trigger_run_id="a", reset_dag_run=True)

    with DAG("report", schedule=[ORDERS]):
        BashOperator(task_id="print", bash_command="true")
"""
HANDLERS = """
    import pyarrow as pa

    @handler
    def export() -> pa.Table:
        token = get_current_context()["params"]["token"]
        return pa.table({"shop": ["north", None, token], **{f"month_{n}": [n, 2, 3] for n in range(12)}})

    @handler
    def total(orders: pa.Table): ...
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"))
    project.write("dags/d.py", DAGS)
    project.handlers(HANDLERS)
    project.summary = project.text("run", "d", "--follow-assets", "--conf", '{"token": "conf-secret"}')
    return project


@pytest.fixture(scope="module")
def green_run(shop):
    return draw(shop, "--run", "last")


def cells(table):
    return [line.locator("th, td").all_text_contents() for line in table.locator("tr").all()]


def test_a_green_run_says_that_a_run_which_it_led_to_has_failed(visit, shop, green_run):
    page = visit(green_run)
    expect(page.locator("header .pill")).to_have_text(["success", "led to 1 failed run"])
    audit, report = page.locator("#led-to .run").all()
    expect(audit).to_contain_text("auditfailedrun atriggeredfrom start_audit")
    expect(audit.locator(".why")).to_have_text("fail: ValueError: the books are off")
    expect(report).to_contain_text(re.compile("reportsuccess.*follows ordersfrom publish"))
    expect(page.locator("#details h2")).to_have_text("start_audit")
    expect(page.locator("#runs-that-it-led-to .pill")).to_have_text("failed")
    expect(page.locator(".badge")).to_have_count(1)
    expect(box(page, "start_audit").locator(".badge")).to_be_visible()

    report.get_by_role("button", name="publish").click()
    expect(page.locator("#assets-that-it-updated .event")).to_contain_text("orderss3://shop/orders")
    assert json.loads(page.locator("#assets-that-it-updated .value").text_content()) == {"rows": 3, "api_key": "***"}

    _, *command = audit.locator(".command").text_content().split()
    assert shop.text(*command).status == 0
    expect(visit(shop.root / "audit.html").locator("#heading")).to_contain_text("started by the task start_audit of d")


def test_a_run_lists_the_events_that_started_it(visit, shop):
    shop.text("graph", "report", "--run", "last", "--output", "report.html")
    event = visit(shop.root / "report.html").locator("#started-by .event")
    expect(event).to_contain_text(re.compile(r'^orders.*from publish of d, manual__.*"rows": 3'))
    assert "event-secret" not in (shop.root / "report.html").read_text()


def test_each_argument_is_shown_or_is_said_not_to_be_kept(visit, green_run):
    page = visit(green_run, "#price[1]")
    given = entries(page, "arguments")
    assert (given["shop"], given["catalog"].split()[:3]) == ('"rome"', ["[", "0,", "1,"])
    expect(page.locator("#arguments")).to_contain_text("from shops")
    box(page, "combine").click()
    expect(page.locator("#arguments dd").first).to_contain_text("Not kept: it is a sequence that Airflow works out")
    assert json.loads(entries(page, "arguments")["pairs"])["both"].startswith("<not kept")
    assert not re.search(r"_(Map|Zip)Result", green_run.read_text())


def test_instances_are_named_by_what_sets_them_apart(visit, green_run):
    page = visit(green_run)
    expected = {"price[0]": "^oslo$", "weigh[0]": "^zone: east$", "weigh[1]": "^zone: west$", "copy[1]": r" y\.csv$"}
    for label, name in expected.items():
        expect(row(page, label).locator(".alias")).to_have_text(re.compile(name))


def test_a_search_finds_a_display_name(visit, green_run):
    page = visit(green_run)
    page.get_by_label("Find a task").fill("everyone")
    expect(page.locator(".box:not(.unmatched) .title")).to_have_text("Tell everyone")


@pytest.mark.parametrize(("place", "section"), [("#frame", "#result"), ("#hide", "#arguments")])
def test_a_frame_between_plain_tasks_is_shown_as_a_table_of_text(visit, green_run, place, section):
    page = visit(green_run, place)
    expect(page.locator(f"{section} .file")).to_contain_text("table of 100,000 rows and 3 columns")
    found = cells(page.locator(f"{section} table"))
    assert found[:2] == [["notestring", "amountfloat", "passwordstring"], [MARKUP, "1.5", "***"]]
    assert [note for note, *_ in found[2:]] == ["***", "***", *["more"] * 7]
    assert page.locator("img").count() == 0


def test_a_handlers_table_is_shown_at_both_ends_and_scrolls_by_itself_on_a_phone(visit, green_run):
    for place, section in (("#export", "#result"), ("#total", "#arguments")):
        page = visit(green_run, place, **PHONE)
        found = [line[:2] for line in cells(page.locator(f"{section} table"))]
        assert found == [["shopstring", "month_0integer"], ["north", "0"], ["null", "2"], ["***", "3"]]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert overlaps(page.locator("#heading > *, .facts > *:visible")) == []


def test_the_page_and_the_terminal_hold_no_secret_and_only_the_start_of_a_table(shop, green_run):
    logs = shop.text("logs", "last", "frame", "--xcom", "return_value")
    assert json.loads(logs.stdout) == "<table of 100,000 rows and 3 columns>"
    assert [line.split() for line in logs.stderr.splitlines()[1:5]] == [
        ["note", "amount", "password"],
        ["string", "float", "string"],
        [*MARKUP.split(), "1.5", "***"],
        ["***", "1.5", "***"],
    ]
    shown = green_run.read_text() + logs.stderr + shop.summary.stdout + shop.summary.stderr
    assert [secret for secret in SECRETS if secret in shown] == []
    assert green_run.stat().st_size < 200_000


def test_a_run_that_was_triggered_once_more_is_shown_by_the_run_that_did_it(visit, shop, green_run):
    shop.text("run", "again")
    shop.text("graph", "again", "--run", "last", "--output", "again.html")
    page = visit(shop.root / "again.html")
    expect(page.locator("#led-to .run strong")).to_have_text(["✕audit"])


def test_a_resume_shows_what_ran_again_and_what_it_dropped_and_its_wait_does_not_count(visit, project):
    project.handlers(
        """
        def is_first():
            return get_current_context()["ti"].try_number == 1

        @handler
        def few() -> list[int]:
            return [0, 1, 2] if is_first() else [0]

        @handler
        def process(number: int):
            assert number != 17 or not is_first()

        @handler
        def shrink(number: int):
            print("was given", number)
        """
    )
    project.write(
        "dags/d.py",
        """
        from airflow.sdk import DAG, task

        @task.stub
        def few(): ...
        @task.stub
        def process(number): ...
        @task.stub
        def shrink(number): ...

        with DAG("d"):
            process.expand(number=list(range(20)))
            shrink.expand(number=few())
        """,
    )
    project.text("run", "d")
    with closing(sqlite3.connect(project.home / "runs.db")) as store, store:
        for table in ("runs", "instances", "tries"):
            store.execute(f"UPDATE {table} SET started = started - 36000, ended = ended - 36000")
    project.text("resume", "last", "--from", "few")
    page = visit(draw(project, "--run", "last"), "#few")
    expect(page.locator(".pause")).to_contain_text("10 h later")
    expect(page.locator("#heading")).to_contain_text(re.compile(r"took [\d.]+ (m?s|min)"))
    expect(row(page, "process").locator(".took")).to_have_text("1 rerun20 instances")
    expect(page.locator(".row.nested .name")).to_have_text(["process[17]"])
    expect(box(page, "shrink").locator(".outcome")).to_have_text("✓ success")
    expect(row(page, "shrink[2]").locator(".fate")).to_have_text("removed")
    row(page, "shrink[2]").click()
    expect(page.locator(".remark")).to_contain_text("a resume dropped it")
    expect(page.locator(".log")).to_contain_text("was given 2")
    page.get_by_role("button", name="3 rerun").click()
    assert sorted(page.locator(".row .name").all_text_contents()) == ["few", "process[17]", "shrink[0]"]
