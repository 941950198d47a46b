"""Fakes, for stubs and for plain tasks."""

from datetime import date

import pytest

from coordinator import CoordinatorError, Project
from handler_sdk import FailTask, SkipTask

PLAIN = """
    from datetime import date
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG, task

    @task
    def read() -> list[int]:
        raise RuntimeError("the real one")

    @task
    def convert(amount: int, rate: int = 2) -> int:
        raise RuntimeError("the real one")

    @task
    def add(amounts) -> int:
        return sum(amounts)

    @task
    def dates() -> dict[str, date]:
        raise RuntimeError("the real one")

    @task
    def year(day) -> int:
        return day.year

    @task.branch
    def choose():
        raise RuntimeError("the real one")

    @task.short_circuit
    def gate():
        return True

    @task.sensor(poke_interval=600)
    def wait():
        return False

    @task.stub
    def unwritten(amount: int, rate: int = 3) -> int: ...

    with DAG("p"):
        add(convert.partial(rate=5).expand(amount=read()))
        unwritten.expand(amount=[1, 2])
        year(dates()["first"])
        say = BashOperator(task_id="say", bash_command="exit 1 # {{ ds }}")
        choose() >> [say, BashOperator(task_id="other", bash_command="exit 1")]
        gate() >> BashOperator(task_id="gated", bash_command="exit 1")
        wait()
"""
FAKES = {
    "read": [1, 2],
    "convert": lambda amount, rate: amount * rate,
    "unwritten": lambda **given: given["amount"] * given["rate"],
    "dates": {"first": date(2026, 3, 1)},
    "choose": "say",
    "say": lambda bash_command: bash_command,
    "gate": False,
    "wait": None,
}


@pytest.fixture
def api(project):
    project.dag("""
        tasks:
          - {id: read, run: {}, retries: 1, retry_delay: 0s}
          - {id: total, run: {amounts: {$x: read}}}
    """)
    project.handlers("""
        @handler
        def read() -> list[int]:
            raise RuntimeError("the real one")

        @handler
        def total(amounts: list[int] | None) -> int:
            return sum(amounts or [])
    """)
    with Project(directory=project.root) as made:
        yield made


def ends(run):
    return [(task.state, task.try_number, task.return_value) for task in run.tasks]


def test_a_stub_is_given_a_result_a_function_a_failure_or_a_skip(api):
    def broken():
        return 1 / 0

    assert ends(api.run("d", fake={"read": [5, 7]})) == [("success", 1, [5, 7]), ("success", 1, 12)]
    assert api.run("d", fake={"read": (1,), "total": lambda amounts: amounts[0] * 9}).task("total").return_value == 9
    assert ends(api.run("d", fake={"read": OSError("down")})) == [("failed", 2, None), ("upstream_failed", 0, None)]
    assert ends(api.run("d", fake={"read": FailTask}))[0] == ("failed", 1, None)
    assert ends(api.run("d", fake={"read": SkipTask("closed")})) == [("skipped", 1, None), ("skipped", 0, None)]
    assert "return 1 / 0" in api.run("d", fake={"read": broken}).task("read").traceback


def test_a_fake_is_checked_against_the_dag_and_the_declared_result(api):
    with pytest.raises(CoordinatorError, match=r"no such task \(did you mean `read`\?\)"):
        api.run("d", fake={"raed": []})
    with pytest.raises(CoordinatorError, match=r'`result\[1\]` is "two", not int'):
        api.run("d", fake={"read": [1, "two"]})
    with pytest.raises(CoordinatorError, match="cannot be a result"):
        api.run("d", fake={"read": object()})

    wrong = api.run("d", fake={"read": lambda: "many"}).task("read")
    assert (wrong.state, wrong.try_number, "not list[int]" in wrong.error) == ("failed", 1, True)


def test_the_command_takes_results_as_json(api, project):
    assert project.json("run", "d", "--fake", "read=[5, 7]").values == {"read": [5, 7], "total": 12}
    assert project.json("run", "d", "--fake", "read=[5,").codes == ["usage"]


def test_the_command_takes_a_class_and_does_without_retries(project):
    project.write(
        "dags/p.py",
        """
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.sdk import DAG, task

        with DAG("p", default_args={"retries": 3}):
            BashOperator(task_id="say", bash_command="exit 1") >> task(lambda: 1 / 0, task_id="typo")()
        """,
    )

    result = project.json("run", "p", "--fake", "BashOperator=7", "--no-retries")

    assert (result.values["say"], result.states["typo"], result.tasks["typo"]["try_number"]) == (7, "failed", 1)


def test_plain_tasks_keep_all_that_surrounds_their_work(api, project):
    project.write("dags/p.py", PLAIN)

    run = api.run("p", fake=FAKES, logical_date="2026-03-01")

    assert run.state == "success", [task.error for task in run.tasks]
    assert [run.task(name).return_value for name in ("add", "year", "say")] == [15, 2026, "exit 1 # 2026-03-01"]
    assert [run.task("unwritten", index).return_value for index in (0, 1)] == [3, 6]
    assert [run.task(name).state for name in ("other", "gated")] == ["skipped", "skipped"]

    run = api.run("p", fake=FAKES | {"read": OSError("down"), "dates": SkipTask()})
    assert (run.task("read").error, run.task("year").state) == ("OSError: down", "skipped")
    with pytest.raises(CoordinatorError, match="does not fit"):
        api.run("p", fake=FAKES | {"read": 3})


def test_a_resumed_run_keeps_its_fakes_and_wants_again_those_that_it_could_not_store(api, project):
    def broken():
        raise FailTask("down")

    run = api.run("d", fake={"read": FailTask("down"), "total": 3})
    assert (api.resume().task("read").error, run.fakes) == (run.task("read").error, ["read", "total"])
    assert ends(api.resume(fake={"read": [9]})) == [("success", 3, [9]), ("success", 1, 3)]
    assert ends(api.resume(from_tasks="read")) == [("success", 4, [9]), ("success", 2, 3)]
    assert "faked: read, total" in project.text("runs").stdout

    project.dag("tasks: [{id: first, run: {}}, {id: login, needs: [first], run: {}}]", "e")
    api.run("e", fake={"first": broken, "login": {"token": "made-up-token"}})
    with pytest.raises(CoordinatorError) as refusal:
        api.resume()
    assert [(d.code, d.task_id) for d in refusal.value.diagnostics] == [("missing-fake", i) for i in ("first", "login")]
    assert not [path for path in project.home.glob("runs.db*") if b"made-up-token" in path.read_bytes()]
    assert api.resume(fake={"first": None, "login": None}).state == "success"


def test_a_faked_run_does_not_pass_for_a_real_one(api, project):
    project.write(
        "dags/p.py",
        """
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.sdk import DAG, Asset, task

        with DAG("source", schedule="@daily"):
            rows = task(lambda: 5, task_id="count", outlets=[Asset("rows")])()
            TriggerDagRunOperator(task_id="tell", trigger_dag_id="told", conf={"rows": rows})
        with DAG("told"):
            task(lambda: 1, task_id="hear")()
        with DAG("puller"):
            task(lambda ti=None: ti.xcom_pull("count", dag_id="source"), task_id="pull")()
        with DAG("waiter", schedule=[Asset("rows")]):
            task(lambda: 1, task_id="wake")()
        """,
    )
    day = "2026-03-01"

    def warned(run):
        return [d.dag_id for d in run.diagnostics if d.code == "faked-input" and "faked `count`" in d.message]

    assert warned(api.run("source", logical_date=day, fake={"count": 0})) == ["told"]
    assert warned(api.run("puller", logical_date=day)) == ["puller"]
    assert warned(api.run("puller", logical_date=day, fake={"pull": 1})) == []
    assert warned(api.run("waiter")) == ["waiter"]
    assert [date.action for date in api.backfill("source", day, day).dates] == ["run"]
    assert warned(api.run("puller", logical_date=day)) == []
    api.run("source", logical_date=day, fake={"count": 0})
    assert [date.action for date in api.backfill("source", day, day).dates] == ["skip"]
