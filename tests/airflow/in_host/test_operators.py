import signal
import sys

from tests.project import eventually


def test_callbacks_of_plain_tasks_stubs_and_the_dag_are_called_as_on_airflow(project, pipeline):
    pipeline("""
        def note(event):
            def callback(context):
                who = context.get("reason") if event == "dag" else context["ti"].task_id
                with open("events", "a") as file:
                    print(who, event, "boom" in str(context.get("exception")), file=file)
            return callback

        events = {f"on_{event}_callback": note(event) for event in ("execute", "retry", "failure", "success")}

        @task(retries=1, retry_delay=0, **events)
        def plain():
            raise ValueError("boom")

        @task.stub(retries=1, retry_delay=0, trigger_rule="all_done", **events)
        def stub(): ...

        with DAG("d", on_failure_callback=note("dag")):
            plain() >> stub() >> task(lambda: 1 / 0, task_id="last")()
    """)
    project.handlers('@handler\ndef stub():\n    assert get_current_context()["try_number"] == 2, "boom"')

    project.json("run", "d")

    assert (project.root / "events").read_text().splitlines() == [
        *("plain execute False", "plain retry True", "plain execute False", "plain failure True"),
        *("stub execute False", "stub retry True", "stub execute False", "stub success False"),
        "task_failure dag False",
    ]


def test_a_failure_shows_the_tasks_own_traceback(project, pipeline):
    pipeline("""
        @task
        def divide():
            return 1 / 0

        with DAG("d"):
            divide()
    """)

    task = project.json("run", "d").tasks["divide"]

    assert task["error"] == "ZeroDivisionError: division by zero"
    assert [line.split(", ")[1] for line in task["traceback"].splitlines() if "File" in line] == ["line 5"]


def test_a_rescheduled_sensor_frees_its_slot(project, pipeline):
    pipeline("""
        from pathlib import Path

        @task.sensor(mode="reschedule", poke_interval=0.1, timeout=60, priority_weight=9)
        def wait():
            return Path("flag").exists()

        with DAG("d"):
            wait()
            task(lambda: Path("flag").touch(), task_id="raise_flag")()
    """)

    result = project.json("run", "d", "--parallelism", "1")

    assert result.states == {"wait": "success", "raise_flag": "success"}
    assert result.tasks["wait"]["try_number"] == 1


def test_a_deferred_operator_waits_for_its_trigger(project, pipeline):
    pipeline("""
        from airflow.providers.standard.sensors.time_delta import WaitSensor
        from airflow.providers.standard.triggers.temporal import DateTimeTrigger, TimeDeltaTrigger

        class Later(BaseOperator):
            def execute(self, context):
                is_slow = self.task_id == "too_slow"
                trigger = TimeDeltaTrigger(timedelta(hours=is_slow), end_from_trigger=self.task_id == "ended")
                timeout = timedelta(seconds=1 if is_slow else 60)
                self.defer(trigger=trigger, method_name="done", kwargs={"n": (1, 2)}, timeout=timeout)

            def done(self, context, event, n):
                return [isinstance(event, datetime), isinstance(n, tuple)]

        with DAG("d"):
            Later(task_id="resumed"), Later(task_id="ended"), Later(task_id="too_slow")
    """)

    result = project.json("run", "d")

    assert result.states == {"resumed": "success", "ended": "success", "too_slow": "failed"}
    assert result.values["resumed"] == [True, True]
    assert "Trigger timeout" in result.tasks["too_slow"]["error"]


def test_what_a_local_run_cannot_do_or_find_is_named(project, pipeline):
    pipeline("""
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
        from airflow.sdk.execution_time.xcom import XCom

        @task(retries=3)
        def meddle():
            XCom.set("key", 1, dag_id="other", task_id="t", run_id="r")

        with DAG("d"):
            meddle()
            task(lambda: 1, task_id="write", outlets=[Asset.ref(name="table")])()
            ExternalTaskSensor(task_id="watch", external_dag_id="other", timeout=0)
    """)

    result = project.json("run", "d", "--logical-date", "2026-03-01")

    assert "the XComs of other Dags" in result.tasks["meddle"]["error"]
    assert (result.tasks["meddle"]["try_number"], result.states["write"]) == (1, "success")
    assert [(d["code"], d["task_id"]) for d in result.diagnostics] == [("unsupported-feature", "write")]
    assert "coordinator run other --logical-date 2026-03-01T00:00:00+00:00" in result.stderr


def test_another_interpreter_reaches_variables_through_the_runner(project, pipeline):
    pipeline(f"""
        @task
        def remember():
            Variable.set("colour", "teal")

        @task.external_python(python={sys.executable!r})
        def external():
            import logging
            from airflow.sdk import Variable
            logging.getLogger("mine").warning("from afar")
            return Variable.get("colour")

        @task.virtualenv(system_site_packages=False, expect_airflow=False)
        def fresh(n):
            import sys
            return [n + 1, sys.prefix != {sys.prefix!r}]

        with DAG("d"):
            remember() >> external()
            fresh(1)
    """)

    result = project.json("run", "d")

    assert result.values == {"remember": None, "external": "teal", "fresh": [2, True]}
    assert "from afar" in result.stderr


def test_a_branch_in_a_mapped_group_chooses_for_its_own_instance(project, pipeline):
    pipeline("""
        @task_group
        def each(n):
            choice = task.branch(lambda n: "each.even" if n % 2 == 0 else "each.odd", task_id="choose")(n)
            choice >> [task(lambda n: n, task_id="even")(n), task(lambda n: -n, task_id="odd")(n)]

        with DAG("d"):
            each.expand(n=[1, 2]) >> task(lambda: 1, task_id="after", trigger_rule="none_failed")()
    """)

    states = project.json("run", "d").states

    assert {name for name, state in states.items() if state == "skipped"} == {"each.even[0]", "each.odd[1]"}


def test_a_tasks_stored_state_outlasts_a_retry(project, pipeline):
    pipeline("""
        @task(retries=1, retry_delay=0)
        def work(task_state_store):
            if (job := task_state_store.get("job")) is None:
                task_state_store.set("job", {"id": 7})
                raise OSError
            return job

        with DAG("d"):
            work()
    """)

    assert project.json("run", "d").values == {"work": {"id": 7}}


def test_a_param_is_checked_before_anything_runs(project, pipeline):
    pipeline('with DAG("d", params={"n": Param(1, type="integer", minimum=1)}):\n    task(lambda: 1, task_id="t")()')

    result = project.json("run", "d", "--conf", '{"n": "many"}')

    assert (result.status, result.codes, result.tasks) == (1, ["invalid-param"], {})


def test_an_interrupt_stops_an_operator_and_what_it_started(project, pipeline):
    pipeline('with DAG("d"):\n    task.bash(lambda: "touch $HOME/started; sleep 600", task_id="nap")()')
    project.env["HOME"] = str(project.root)
    process = project.start("run", "d", "--format", "json")
    eventually((project.root / "started").exists)

    process.send_signal(signal.SIGINT)

    assert project.finish(process).states == {"nap": "failed"}


def test_docker_and_kubernetes_tasks_are_dispatched_to_their_providers(project, pipeline):
    """No engine is there, so each fails inside its provider, which shows that it was reached."""
    project.env["AIRFLOW_CONN_CLUSTER"] = '{"conn_type": "kubernetes", "extra": {"kube_config_path": "absent"}}'
    pipeline("""
        from pathlib import Path

        @task.docker(image="python", docker_url=f"unix://{Path.cwd()}/absent.sock")
        def boxed():
            return 1

        @task.kubernetes(image="python", kubernetes_conn_id="cluster", in_cluster=False, namespace="n",
                         env_vars={"DAY": "{{ next_ds if false else ds }}"})
        def podded():
            return 1

        with DAG("d"):
            boxed(), podded()
    """)

    result = project.json("run", "d")

    assert result.codes == ["removed-context-key"]
    assert "Docker" in result.tasks["boxed"]["error"]
    assert "kube-config" in result.tasks["podded"]["error"]


def test_a_task_is_refused_the_metadata_database_as_on_airflow(project, pipeline):
    pipeline("""
        @task
        def tidy():
            from airflow.utils.session import create_session

            with create_session():
                pass

        with DAG("d"):
            tidy()
    """)

    assert "Direct database access via the ORM is not allowed" in project.json("run", "d").tasks["tidy"]["error"]


def test_a_result_is_stored_before_its_task_goes_on_and_a_wrong_one_is_refused(project, pipeline):
    pipeline("""
        def read_own(context):
            print("stored:", context["ti"].xcom_pull(task_ids=context["ti"].task_id))

        @task(on_success_callback=read_own)
        def text(length):
            return "é" * length

        @task
        def lengths(short, long):
            return [short.count("é"), long.count("é")]

        @task
        def deep():
            return [[[[[[[[[1]]]]]]]]]

        @task
        def forged():
            return {"$file": "/no/such/file", "media_type": "text/csv"}

        with DAG("d"):
            lengths(text(2), text(5000))
            deep()
            forged()
    """)
    project.env["AIRFLOW__COORDINATOR__MAX_NESTING"] = "8"

    result = project.json("run", "d")

    assert result.values["lengths"] == [2, 5000]
    assert "stored: éé\n" in project.text("logs", "last", "text").stdout
    assert "nested deeper than `[coordinator] max_nesting` (8)" in result.tasks["deep"]["error"]
    assert "outside the folder of its try" in result.tasks["forged"]["error"]


def test_a_task_that_starts_before_its_producer_has_ended_reads_the_latest_value(project, pipeline):
    pipeline("""
        import time

        def wait_for(ti, task_id, key, value):
            while ti.xcom_pull(task_ids=task_id, key=key) != value:
                time.sleep(0.02)

        @task
        def producer(ti):
            ti.xcom_push("return_value", "early")
            wait_for(ti, "reader", "has_read", True)
            return "late"

        @task
        def gate(ti):
            wait_for(ti, "producer", "return_value", "early")

        @task(trigger_rule="one_success", execution_timeout=timedelta(seconds=60))
        def reader(value, ti):
            ti.xcom_push("has_read", True)
            wait_for(ti, "producer", "return_value", "late")
            return value

        with DAG("d"):
            gate() >> reader(producer())
    """)

    assert project.json("run", "d").values["reader"] == "early"
