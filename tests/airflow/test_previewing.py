"""`render` and `dags`, on one project."""

import json
import subprocess

import pytest

from coordinator import CoordinatorError, Project
from tests.project import SCHEMA

ORDERS = """
import pendulum
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, BaseOperator, Variable, task
from airflow.timetables.interval import CronDataIntervalTimetable

class Job(BaseOperator):
    template_fields = ("spec",)

    def __init__(self, spec, **kwargs):
        super().__init__(**kwargs)
        self.spec, self.seen = spec, []

    def render_template_fields(self, context, jinja_env=None):
        self.seen.append(context["ds"])
        super().render_template_fields(context, jinja_env)

    def execute(self, context):
        return [self.spec.day, self.seen]

class Spec:
    template_fields = ("day",)
    day = "{{ ds }}"

def helper():
    return Variable.get("in_a_helper", default=None)

@task
def files(day):
    return helper() or ["a.csv", "b.csv"]

@task
def load(path, limit): ...

@task.bash
def tidy():
    return "rm {{ ds }}"

start = pendulum.datetime(2026, 1, 1, tz="Europe/Paris")
macros = {"shouted": lambda text: text.upper(), "latest": lambda: Variable.get("not_set")}
schedule = CronDataIntervalTimetable("30 0 * * *", "Europe/Paris")
with DAG("orders", schedule=schedule, start_date=start, params={"shop": "eu"}, user_defined_macros=macros, tags=["a"]):
    command = "get {{ shouted(params.shop) }} {{ latest() }} {{ var.value.inbox }} {{ var.value.api_key | upper }}"
    env = {"DB": "{{ conn.db.host }}:{{ conn.db.password }}", "TOKEN": "written-here"}
    BashOperator(task_id="fetch", bash_command=command, env=env, pool="slow", outlets=[Asset("revenue")])
    SQLExecuteQueryOperator(task_id="merge", conn_id="warehouse", sql="merge.sql", owner="ada")
    KubernetesPodOperator(task_id="pod", image="etl", env_vars={"DAY": "{{ ds }}"}, kubernetes_conn_id=None)
    BashOperator.partial(task_id="each", env={"N": "{{ ti.map_index }}"}).expand(bash_command=["a {{ ds }}", "b"])
    tidy()
    ExternalTaskSensor(task_id="wait", external_dag_id="elsewhere")

with DAG("small", schedule=[Asset("revenue")]):
    load.partial(limit=2).expand(path=files("{{ dag_run.conf.get('day', 'any') }}"))
    Job(task_id="job", spec=Spec())
"""
CUSTOM = """
from airflow.sdk import DAG, task
from airflow.timetables.interval import CronDataIntervalTimetable

import shared_settings

class Nights(CronDataIntervalTimetable): ...

with DAG("custom", schedule=Nights("0 3 * * *", "UTC")):
    task(lambda day: day, task_id="show")("{{ ds }}")
"""
INTERVALS = """
from datetime import timedelta
from airflow.sdk import DAG, task
from airflow.timetables.interval import CronDataIntervalTimetable
from airflow.timetables.trigger import CronTriggerTimetable

class Weeks(CronTriggerTimetable): ...

for name, schedule in {
    "days": CronDataIntervalTimetable("0 0 * * *", "UTC"),
    "weeks": Weeks("0 0 * * *", timezone="UTC", interval=timedelta(days=7)),
}.items():
    with DAG(name, schedule=schedule):
        task(lambda days: days, task_id="show")("{{ data_interval_start.day }} to {{ data_interval_end.day }}")
"""


@pytest.fixture
def shop(project):
    project.write("dags/orders.py", ORDERS)
    project.write("dags/merge.sql", "SELECT '{{ data_interval_end }}', {{ ti.xcom_pull('fetch') }}\n")
    project.write(".env", "AIRFLOW_VAR_INBOX=/data\nAIRFLOW_VAR_API_KEY=hunter22\nAIRFLOW_CONN_DB=db://me:pw@there")
    stubs = "[{id: a, run: {n: 1, password: hunter23}}, {id: b, run: {n: {$x: a}}}]"
    project.write("dags/stubs.yaml", f"{SCHEMA}dag_id: stubs\nschedule: '@weekly'\ntasks: {stubs}")
    return project


def test_tasks_are_rendered_for_a_run_with_what_is_known_and_without_secrets(shop):
    with Project(directory=shop.root) as api:
        orders = api.render("orders", logical_date="2026-03-28T00:30+01:00", scheduled=True, conf={"shop": "us"})
        fields = {(task.task_id, task.map_index): task.fields for task in orders.tasks}

        assert fields["fetch", -1] == {
            "bash_command": "get US \u2039latest()\u203a /data ***",
            "env": {"DB": "there:***", "TOKEN": "***"},
        }
        assert fields["merge", -1]["sql"] == "SELECT '2026-03-28 23:30:00+00:00', \u2039xcom fetch\u203a"
        assert fields["tidy", -1] == {"returned_commands": ["rm 2026-03-27"]}
        assert fields["pod", -1]["env_vars"] == [{"name": "DAY", "value": "2026-03-27"}]
        assert [fields["each", index] for index in (0, 1)] == [
            {"bash_command": "a 2026-03-27", "env": {"N": "0"}},
            {"bash_command": "b", "env": {"N": "1"}},
        ]
        assert "/other" in api.render("orders", "fetch", variables={"inbox": "/other"}).tasks[0].fields["bash_command"]
        assert [task.fields for task in api.render("stubs").tasks] == [
            {"n": 1, "password": "***"},
            {"n": "\u2039xcom a\u203a"},
        ]
        with pytest.raises(CoordinatorError, match="did you mean `merge`"):
            api.render("orders", "merg")


def test_a_date_is_rendered_as_run_runs_it_unless_the_scheduled_run_is_asked_for(project):
    project.write("dags/intervals.py", INTERVALS)
    expected = {"days": ("9 to 10", "10 to 11"), "weeks": ("3 to 10", "10 to 17")}
    with Project(directory=project.root) as api:
        for dag_id, (manual, scheduled) in expected.items():
            shown = [api.render(dag_id, logical_date="2026-03-10", scheduled=each) for each in (False, True)]
            ran = api.run(dag_id, logical_date="2026-03-10")

            assert [(each.run_type, each.task("show").fields["days"]) for each in shown] == [
                ("manual", manual),
                ("scheduled", scheduled),
            ]
            assert ran.task("show").return_value == manual
        with pytest.raises(CoordinatorError, match="has no run with the logical date 2026-03-10T05:00"):
            api.render("days", logical_date="2026-03-10T05:00", scheduled=True)
        with pytest.raises(CoordinatorError, match="none was given"):
            api.render("days", scheduled=True)


def test_code_at_the_top_of_a_file_is_rendered_with_the_variables_and_connections_that_are_set(project):
    project.write(".env", "AIRFLOW_VAR_STAGE=production\nAIRFLOW_CONN_DB=postgres://ada@db/shop?place=warehouse")
    project.write(
        "dags/d.py",
        """
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.sdk import DAG, Connection, Variable

        with DAG("d"):
            words = Variable.get("stage", "default"), Connection.get("db").extra_dejson["place"]
            BashOperator(task_id="t", bash_command=f"PGPASSWORD=hunter22 load {' '.join(words)}")
        """,
    )

    with Project(directory=project.root, home=project.home) as api:
        rendered = [api.render("d", variables=given).task("t").fields for given in ({}, {"stage": "test"})]

    assert rendered == [{"bash_command": f"PGPASSWORD=*** load {stage} warehouse"} for stage in ("production", "test")]


def test_a_preview_leaves_the_tasks_as_they_were_and_an_earlier_run_gives_its_xcoms(shop):
    with Project(directory=shop.root) as api:
        before = api.render("small")
        run = api.run("small", logical_date="2026-02-01", conf={"day": "mon"})
        after = api.render("small", from_run="last")

    assert (before.logical_date, before.task("files").fields) == (None, {"day": "any"})
    assert before.task("load").fields["path"] == "\u2039each path\u203a"
    assert run.task("job").return_value == ["2026-02-01", ["2026-02-01"]]
    assert [task.fields for task in after.tasks if task.task_id != "job"] == [
        {"day": "mon"},
        {"limit": 2, "path": "a.csv"},
        {"limit": 2, "path": "b.csv"},
    ]


def test_render_prints_a_task_or_writes_files_that_other_tools_can_read(shop):
    shown = shop.text("render", "orders", "merge", "--logical-date", "2026-03-28T00:30+01:00", "--scheduled")
    written = shop.json("render", "--output", "out", "--logical-date", "2026-03-01")

    assert shown.stdout.startswith(
        "orders, for the scheduled run with the logical date 2026-03-27T23:30:00+00:00\n"
        "and the data interval 2026-03-27T23:30:00+00:00 to 2026-03-28T23:30:00+00:00\n"
    )
    assert "  sql: SELECT '2026-03-28 23:30:00+00:00', \u2039xcom fetch\u203a\n" in shown.stdout
    assert (written.status, [dag["dag_id"] for dag in written.report["dags"]]) == (0, ["orders", "small", "stubs"])
    assert (shop.root / "out/orders/merge.sql.sql").read_text().endswith(", xcom_fetch\n")
    assert json.loads((shop.root / "out/stubs/a.json").read_text()) == {"n": 1, "password": "***"}
    subprocess.run(["bash", "-n", shop.root / "out/orders/fetch.bash_command.sh"], check=True)
    stored = b"".join(path.read_bytes() for path in shop.root.glob("[.o]*/**/*") if path.is_file())
    assert b"hunter22" not in stored.lower()
    assert shop.text("render").status == 2


def test_dags_tells_when_a_dag_runs_and_what_it_needs(shop):
    shop.write("dags/custom.py", CUSTOM)
    shop.write("dags/shared_settings.py", "from airflow.sdk import Variable\nVariable.get('on_import', None)")
    with Project(directory=shop.root) as api:
        listed = {dag.dag_id: dag for dag in api.dag_summaries()}
        orders, small = api.dag_details("orders", from_date="2026-03-28T12:00", count=2), api.dag_details("small")
        custom = api.dag_details("custom", from_date="2026-03-28", count=1)
        warned = [api.run("stubs", logical_date=date, fake={"a": 1, "b": 2}) for date in ("2026-03-02", "2026-03-01")]

    assert (listed["orders"].schedule, listed["orders"].owners) == ("30 0 * * * (Europe/Paris)", ["ada", "airflow"])
    assert (listed["small"].next_run, listed["custom"].next_run[10:]) == (None, "T03:00:00+00:00")
    assert [(run.run_after, run.ds) for run in orders.runs] == [
        ("2026-03-29T00:30:00+01:00", "2026-03-27"),
        ("2026-03-30T00:30:00+02:00", "2026-03-28"),
    ]
    assert (orders.connections, orders.variables, orders.pools) == (["db", "warehouse"], ["api_key", "inbox"], ["slow"])
    assert (orders.awaited_dags, orders.updated_assets) == (["elsewhere"], ["revenue"])
    assert (small.awaited_assets, small.variables) == ({"revenue": ["orders"]}, ["in_a_helper"])
    assert custom.variables == ["on_import"]
    assert (custom.runs[0].run_after, custom.runs[0].ds) == ("2026-03-28T03:00:00+00:00", "2026-03-27")
    assert ["off-schedule" in [each.code for each in run.diagnostics] for run in warned] == [True, False]
    text = shop.text("dags", "orders", "--from-date", "2026-03-28T12:00", "--count", "1").stdout
    assert "Sun 2026-03-29 00:30 +01:00  2026-03-27  2026-03-28 00:30 to 2026-03-29 00:30" in text
