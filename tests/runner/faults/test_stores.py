"""Each folder of stores/ holds a store that a release wrote, and the Dags that it ran. Neither is ever edited."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from coordinator.runner.store.migrations import MIGRATIONS
from tests.toolchains import require_airflow

STORES = Path(__file__).with_name("stores")


@pytest.fixture
def project(project):
    shutil.copytree(STORES / "v1/dags", project.root / "dags")
    shutil.copytree(STORES / "v1/home", project.home)
    return project


@pytest.fixture
def yaml_project(project):
    """Spares each command the import of Airflow."""
    (project.root / "dags/squares.py").unlink()
    return project


def run_ids(project, dag_id):
    """Oldest first."""
    return [run["run_id"] for run in reversed(project.json("runs", dag_id).report["runs"])]


def test_each_format_has_a_store_that_later_releases_must_open():
    assert {folder.name for folder in STORES.iterdir()} == {f"v{n + 1}" for n in range(len(MIGRATIONS))}


def test_the_first_releases_runs_are_listed(project):
    runs = project.json("runs").report["runs"]
    assert [(run["dag_id"], run["state"], run["interrupted"], bool(run["ended"])) for run in reversed(runs)] == [
        ("orders", "success", False, True),
        ("orders", "failed", False, True),
        ("orders", "failed", True, True),
        ("orders", "failed", True, False),
        ("squares", "failed", False, True),
    ]
    assert runs[-1]["logical_date"] == "2026-03-01T00:00:00+00:00"


def test_every_log_of_the_first_release_is_found(project):
    run_id_list = [*run_ids(project, "orders"), *run_ids(project, "squares")]
    logs = [log for run_id in run_id_list for log in project.json("logs", run_id).report["logs"]]
    files = [file.read_text() for file in (STORES / "v1/home").rglob("*.log")]
    assert len(files) == 11
    assert sorted(log["text"] for log in logs if log["text"]) == sorted(files)
    mapped = {log["map_index"]: (log["state"], log["text"][:10]) for log in logs if log["task_id"] == "square"}
    assert mapped == {0: ("success", "squaring 1"), 1: ("failed", "squaring 2"), 2: ("success", "squaring 3")}


def test_a_run_of_the_first_release_is_drawn(yaml_project):
    result = yaml_project.json("graph", "orders", "--run", run_ids(yaml_project, "orders")[1], "--output", "run.html")
    assert (result.status, result.codes) == (0, [])
    page = (yaml_project.root / "run.html").read_text()
    assert "counted 3 items" in page
    assert "the price list is away" in page


def test_the_first_releases_runs_resume_however_they_ended(yaml_project):
    results = [yaml_project.json("resume", run_id) for run_id in run_ids(yaml_project, "orders")]
    for result, tries in zip(results, (1, 2, 2, 2), strict=True):
        assert (result.status, result.codes) == (0, [])
        assert result.values == {"count": 3, "price": 7.5, "bill": "7.50 €"}
        assert (result.tasks["count"]["try_number"], result.tasks["price"]["try_number"]) == (1, tries)


def test_a_mapped_task_of_the_first_release_resumes_at_its_failed_instance(project):
    require_airflow()
    result = project.json("resume")
    assert (result.status, result.codes) == (0, [])
    assert result.values == {"numbers": [1, 2, 3], "square[0]": 1, "square[1]": 4, "square[2]": 9}
    assert [task["try_number"] for task in result.tasks.values()] == [1, 1, 2, 1]


def from_a_later_release(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript(f"PRAGMA journal_mode = DELETE; PRAGMA user_version = {len(MIGRATIONS) + 1}")


def overwritten(database):
    database.write_text("These are not the runs that were stored.\n" * 200)


def cut_short(database):
    database.write_bytes(database.read_bytes()[:10_000])


def scrambled(database):
    whole = database.read_bytes()
    database.write_bytes(whole[:4096].ljust(len(whole), b"\xff"))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (from_a_later_release, "a later release wrote it"),
        (overwritten, "not a database"),
        (cut_short, "malformed"),
        (scrambled, "malformed"),
    ],
)
def test_a_store_that_cannot_be_read_is_refused_and_left_as_it_is(yaml_project, spoil, cause):
    def contents():
        return {path: path.read_bytes() for path in yaml_project.home.rglob("*.*")}

    spoil(yaml_project.home / "runs.db")
    before = contents()
    for arguments in (["run", "orders"], ["resume"], ["runs", "--prune", "--keep", 0]):
        result = yaml_project.json(*arguments)
        [diagnostic] = result.diagnostics
        assert (result.status, diagnostic["code"], diagnostic["file"]) == (1, "store-failed", ".coordinator/runs.db")
        assert cause in diagnostic["message"]
        assert contents() == before


@pytest.mark.parametrize(("entry", "is_ours"), [("airflow", True), ("records", True), ("src", False)])
def test_a_new_store_is_private_and_ignored_by_git_unless_its_folder_has_other_uses(yaml_project, entry, is_ours):
    home = yaml_project.home
    shutil.rmtree(home)
    (home / entry).mkdir(parents=True)
    home.chmod(0o755)
    assert yaml_project.json("run", "orders").status == 0
    assert (home.stat().st_mode & 0o777, (home / ".gitignore").exists()) == (0o700 if is_ours else 0o755, is_ours)


def use_store(project, name):
    for ours, stored in ((project.root / "dags", "dags"), (project.home, "home")):
        shutil.rmtree(ours)
        shutil.copytree(STORES / name / stored, ours)


def test_the_second_formats_tries_files_events_and_links_are_all_still_of_use(project):
    require_airflow()
    use_store(project, "v2")
    runs = [(run["dag_id"], run["state"], run["triggered_by"]) for run in project.json("runs").report["runs"]]
    first = "shop/backfill__20260301T000000Z"
    assert runs == [("bell", "success", first), ("shop", "failed", None), ("shop", "success", None)]
    assert project.json("graph", "shop", "--run", first, "--output", "run.html").status == 0
    assert "the shop is closed" in (project.root / "run.html").read_text()

    backfill = project.json("backfill", "shop", "--from-date", "2026-03-01", "--to-date", "2026-03-02")

    assert (backfill.status, [date["action"] for date in backfill.report["dates"]]) == (0, ["skip", "resume"])
    assert project.json("run", "labels").values == {"read": ["tea 2.50"] * 2}


def test_upgrading_the_second_format_marks_its_fakes_and_gives_each_run_its_files(project):
    use_store(project, "v2")
    with contextlib.closing(sqlite3.connect(project.home / "runs.db")) as store, store:
        store.execute("UPDATE tries SET is_faked = 1 WHERE run = 2 AND task_id = 'publish'")
        store.execute("UPDATE xcoms SET value = (SELECT value FROM xcoms WHERE rowid = 1) WHERE rowid = 2")
    assert [run["fakes"] for run in project.json("runs").report["runs"]] == [[], ["publish"], []]
    shutil.rmtree(project.home / "runs/1")
    file = project.json("logs", "shop/last", "export", "--xcom", "return_value").report["value"]["$file"]
    assert Path(file).read_text() == "tea 2.50"


def test_the_third_formats_fakes_and_secrets_are_still_of_use(project):
    use_store(project, "v3")
    result = project.json("resume", "billing/last")
    assert (result.status, result.codes, result.report["fakes"]) == (0, [], ["charge"])
    assert result.values["charge"] == "pretended"
    assert "using ***" in project.text("logs", "billing/last", "use").stdout
