import sqlite3
from contextlib import closing

import pytest

from tests.project import REPOSITORY, SCHEMA
from tests.toolchains import require


@pytest.fixture
def examples(project):
    """The repository's own bundles, with the history kept elsewhere."""
    for name in ("bundles", "config"):
        (project.root / name).symlink_to(REPOSITORY / name)
    return project


def test_the_configured_examples_pass_a_strict_check_and_run(examples):
    assert examples.json("check", "--strict").diagnostics == []
    assert examples.json("run", "sales").values["compare"].startswith("the north leads the south by 107.40")
    assert examples.json("run", "invoices").values["bill"][0] == {"account": "A-100", "gigabytes": 220, "cents": 1060}


def test_the_weather_example_loads_a_table(examples):
    database = examples.root / "days.sqlite"

    result = examples.json("run", "weather", "--bundle", "bundles/weather", "--conf", f'{{"database": "{database}"}}')

    assert (result.diagnostics, result.values["announce"]) == ([], "warmest: coast")
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("SELECT high FROM days WHERE station = 'valley'").fetchall() == [(7.7,)]


def test_the_ledger_example_runs_on_its_own_sqlalchemy(project):
    result = project.json("run", "ledger", "--bundle", REPOSITORY / "bundles/ledger")

    assert (result.diagnostics, result.values) == ([], {"balance": {"cash": 7500, "rent": 4500, "sales": -12000}})


def test_the_polyglot_example_carries_a_large_id_through_four_languages(project):
    require("typescript", "go", "java")

    result = project.json("run", "polyglot", "--bundle", REPOSITORY / "bundles/polyglot")

    assert result.diagnostics == []
    assert "| Harbour Gate | 16 | 44.4% | 9007199254741131 |" in result.values["report"]


def test_a_mismatch_is_caught_with_each_language_as_producer_and_as_consumer(project):
    require("typescript", "go", "java")
    project.write(
        "mine/polyglot.yaml",
        f"""\
{SCHEMA}dag_id: polyglot
tasks:
  - {{id: read_trips, run: {{}}}}
  - {{id: summarise, run: {{trips: {{$x: report}}, min_seconds: {{$x: read_trips}}}}}}
  - {{id: rank, run: {{stations: {{$x: read_trips}}, top: {{$x: summarise}}}}}}
  - {{id: report, run: {{ranking: {{$x: read_trips}}, title: {{$x: rank}}}}}}
""",
    )
    project.write("mine/.airflowignore", "*/polyglot.yaml")
    (project.root / "mine/example").symlink_to(REPOSITORY / "bundles/polyglot")

    result = project.json("check", "--bundle", "mine")

    edges = {(d["message"].split("`")[1], d["task_id"]) for d in result.diagnostics if d["code"] == "type-mismatch"}
    assert edges == {
        *(("report", "summarise"), ("summarise", "rank"), ("rank", "report")),
        *(("read_trips", consumer) for consumer in ("summarise", "rank", "report")),
    }


def test_the_tables_example_hands_a_data_frame_to_go_and_takes_one_back(project):
    require("go")

    result = project.json("run", "tables", "--bundle", REPOSITORY / "bundles/tables")

    days_read = 365 - 52  # the Mondays of 2026 are null
    assert result.diagnostics == []
    assert result.values["name_heaviest"] == f"pool used the most: {7500 * 24 * days_read // 1000} kWh"
