"""Assets, triggers, history, backfills and reruns. The Dags are in across.py.txt, and each test has its own."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from coordinator import CoordinatorError, Project
from coordinator.runner.store.runs import RunStore


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("across")
    (root / "dags").mkdir()
    shutil.copy(Path(__file__).with_name("across.py.txt"), root / "dags/across.py")
    (root / "airflow.cfg").write_text("[core]\ndags_folder = dags\n[coordinator]\nmax_trigger_depth = 3\n")
    return root


@pytest.fixture(scope="module")
def dags(root):
    with Project(directory=root, config="airflow.cfg", home=root / "home") as project:
        yield project


@contextlib.contextmanager
def broken(root, what):
    (root / what).touch()
    yield
    (root / what).unlink()


def values(run):
    assert run.state == "success", [(task.error, task.traceback) for task in run.tasks]
    return [task.return_value for task in run.tasks]


def led_to(run):
    return [(each.dag_id, each.state) for each in run.triggered]


def test_a_dag_runs_once_all_its_assets_are_updated_and_gets_each_event_once(dags, root):
    assert led_to(dags.run("write_orders", conf={"rows": 1}, follow_assets=True)) == []
    with broken(root, "orders-are-broken"):
        assert dags.run("write_orders", conf={"rows": 2}).state == "failed"
    dags.run("write_orders", conf={"rows": 3})

    run = dags.run("write_stock", follow_assets=True)

    assert values(run) == [len("{{ as written }}"), None]
    [both] = run.triggered
    assert values(both) == [[{"orders": [1, 3], "stock": [16]}, 2, "write", True]]
    assert (both.run_type, both.triggered_by) == ("asset_triggered", f"write_stock/{run.run_id}")
    assert led_to(dags.run("write_stock", follow_assets=True)) == []
    given = dags.run("both", asset_events={"orders": [{"rows": 8}, {"rows": 9}]})
    assert values(given) == [[{"orders": [8, 9]}, 4, None, True]]
    with pytest.raises(CoordinatorError, match="did you mean `orders`"):
        dags.run("both", asset_events={"order": {}})


def test_a_dag_with_a_timetable_too_follows_its_assets(dags):
    assert led_to(dags.run("write_rates", follow_assets=True)) == [("or_daily", "success")]


def test_aliases_and_asset_functions_are_followed(dags):
    assert values(*dags.run("write_file", follow_assets=True).triggered) == [{"s3://drop/a.csv": 7}]
    assert values(*dags.run("raw", follow_assets=True).triggered) == [["file:///raw", "file:///raw"]]


def test_a_ring_stops_at_the_limit_even_if_each_run_waits_for_the_next(dags):
    run = dags.run("asset_ring", follow_assets=True)
    assert (led_to(run), run.cut_short) == ([("asset_ring", "success")] * 3, True)
    assert "limit-exceeded" in [diagnostic.code for diagnostic in run.diagnostics]
    run = dags.run("ring")
    assert led_to(run) == [("ring", "failed")] * 3
    assert "max_trigger_depth" in run.triggered[-1].task("go").error


@pytest.mark.parametrize("dag_id", ["waits", "defers"])
def test_a_task_that_waits_for_a_run_gives_it_its_slots_and_shares_its_fate(dags, root, dag_id):
    run = dags.run(dag_id, pools={"one": 1}, parallelism=1)
    assert (run.state, values(*run.triggered)) == ("success", [dag_id])
    with broken(root, f"{dag_id}-is-broken"):
        run = dags.run(dag_id)
    assert (run.state, led_to(run)) == ("failed", [("child", "failed")])
    assert run.triggered[0].run_id in run.task("go").error


def test_resuming_a_run_resumes_those_that_it_triggered(dags, root):
    with broken(root, "leaves-is-broken"):
        run = dags.run("leaves")
    assert (run.state, led_to(run)) == ("success", [("child", "failed")])
    again = dags.resume()
    assert (again.run_id, again.task("go").try_number) == (run.run_id, 1)
    assert (again.triggered[0].run_id, values(*again.triggered)) == (run.triggered[0].run_id, ["leaves"])


def test_a_run_id_is_unique_within_its_dag(dags):
    assert dags.run("same_id").state == "success"
    assert "already has a run `fixed`" in dags.run("same_id").task("go").error
    assert [dags.run("resets").triggered[0].task("work").try_number for _ in range(2)] == [1, 2]
    run = dags.run("shares_id")
    assert run.triggered[0].run_id == run.run_id
    assert [dags.resume(name).dag_id for name in (run.run_id, f"child/{run.run_id}")] == ["shares_id", "child"]


def test_a_dag_that_cannot_be_triggered_fails_the_task_and_says_why(dags):
    run = dags.run("triggers_badly")
    assert "did you mean `child`" in run.task("unknown").error
    assert "the param `region`" in run.task("bad_conf").error
    assert run.triggered == []


def test_sensors_and_xcoms_see_another_dags_run(dags):
    run = dags.run("senses", logical_date="2026-03-01", pools={"one": 1})
    assert "2026-03-01" in values(run)


def test_a_backfill_follows_the_past_and_goes_on_from_where_it_failed(dags, root):
    with broken(root, "2026-03-02-is-broken"):
        first = dags.backfill("daily", "2026-03-01", "2026-03-03")
    assert [run.tasks[0].state for run in first.runs] == ["success", "failed", None]
    assert "unmet-past" in [diagnostic.code for diagnostic in first.diagnostics]
    plan = dags.backfill("daily", "2026-03-01", "2026-03-04", dry_run=True)
    assert ([date.action for date in plan.dates], plan.runs) == (["skip", "resume", "resume", "run"], [])

    second = dags.backfill("daily", "2026-03-01", "2026-03-04")

    assert [values(run) for run in second.runs] == [[[2, 3]], [[3, 4]], [[4, 5]]]
    assert (root / "days").read_text().split() == [f"2026-03-0{day}" for day in (1, 2, 3, 4)]
    with pytest.raises(CoordinatorError, match="max_backfill_runs"):
        dags.backfill("daily", "2026-03-01", "9000-01-01")
    with pytest.raises(CoordinatorError, match="has no run from"):
        dags.backfill("child", "2026-03-01", "2026-03-04")


def test_a_run_sees_the_newest_run_of_the_date_before(dags):
    runs = [dags.run("looks_back", logical_date=f"2026-03-0{day}") for day in (2, 5, 3)]
    assert [values(run)[0] for run in runs] == [["None", None], ["2026-03-02", 2], ["2026-03-02", 2]]


def test_the_runs_of_a_backfill_share_pools_and_a_tasks_limit(dags):
    backfill = dags.backfill("crowded", "2026-03-01", "2026-03-04", pools={"one": 1})
    assert [values(run) for run in backfill.runs] == [[None] * 3] * 4


def test_a_person_answers_or_the_defaults_do(dags):
    run = dags.run("asks")
    assert "--answer approve=OPTION" in run.task("approve").error
    assert run.task("entry").return_value["params_input"] == {"n": 1}
    assert dags.resume(run.run_id, answers={"approve": "Approve"}).task("ship").return_value == "shipped"
    run = dags.run("asks", answers={"approve": "Reject", "entry": {"params_input": {"n": 5}}})
    assert (run.task("ship").state, run.task("entry").return_value["params_input"]) == ("skipped", {"n": 5})


def test_tasks_run_again_alone_or_with_what_is_downstream_and_keep_their_tries(dags, root):
    def tries(run):
        return {(task.task_id, task.map_index): task.try_number for task in run.tasks if task.task_id != "echo"}

    (root / "length").write_text("3")
    run_id = dags.run("steps", logical_date="2026-03-01").run_id
    (root / "length").write_text("2")
    shorter = dags.resume(run_id, from_tasks="numbers")
    assert (shorter.task("add").return_value, shorter.task("echo").try_number) == (2, 1)
    assert tries(shorter) == {("numbers", -1): 2, ("double", 0): 2, ("double", 1): 2, ("add", -1): 2}
    assert tries(dags.resume(run_id, only_tasks=["double"])) == tries(shorter) | {("double", 0): 3, ("double", 1): 3}
    with pytest.raises(CoordinatorError, match="did you mean `double`"):
        dags.resume(run_id, only_tasks=["doubel"])
    with RunStore(root / "home") as store:
        record = store.record(store.find(run_id))
        assert [each.map_name for each in record.instances("double")] == ["n=0", "n=1"]
        assert [each.map_index for each in record.tries() if each.task_id == "double"] == [0, 0, 0, 1, 1, 1, 2]
        assert [(r.from_tasks, r.only_tasks) for r in record.resumes()] == [(("numbers",), ()), ((), ("double",))]
        [echo] = [each for each in record.tries() if each.task_id == "echo"]
        assert json.loads(echo.rendered)["bash_command"] == "echo 2026-03-01"

    assert dags.call("steps", "add", from_run=run_id).return_value == 2
    assert dags.call("steps", "add", {"start": 10}, from_run=run_id).return_value == 12
    assert dags.call("steps", "double", from_run=run_id, map_index=1).return_value == 2


def test_plain_tasks_and_operators_are_called_on_their_own(dags):
    assert dags.call("steps", "add", {"values": [1, 2]}).return_value == 3
    assert dags.call("steps", "double", {"n": "{{ x }}"}).return_value == "{{ x }}{{ x }}"
    assert dags.call("steps", "echo", logical_date="2026-03-01").return_value == "2026-03-01"
    assert dags.call("steps", "echo", {"bash_command": "echo other"}).return_value == "other"
    assert "has no field `comand`" in dags.call("steps", "echo", {"comand": ""}).error
    assert "leaves the history as it is" in dags.call("leaves", "go").error
    with pytest.raises(CoordinatorError, match="needs `values`"):
        dags.call("steps", "add")
