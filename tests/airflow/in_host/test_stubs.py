import venv


def test_stubs_bind_by_name_however_they_are_called(project, pipeline):
    pipeline("""
        @task.stub
        def scale(value: int, factor: int = 10, unused: str = "dropped"): ...

        @task
        def rows():
            return [{"value": 1, "factor": 2}, {"value": 3}]

        @task_group
        def each(value, unused):
            scale(scale(value), factor=value)

        with DAG("d"):
            scale.override(task_id="renamed")(1, factor=3)
            scale.override(task_id="cross").expand(value=[1, 2], factor=[5, 7])
            scale.override(task_id="written").partial(factor=4).expand_kwargs([{"value": 1}, {"value": 2}])
            scale.override(task_id="produced").expand_kwargs(rows())
            each.expand(value=[2, 3], unused=[date.min])
    """)
    project.handlers("""
        def scale(factor: int, value: int) -> int:
            return value * factor

        for name in "renamed cross written produced each.scale each.scale__1".split():
            task_handler(dag_id="d", task_id=name)(scale)
    """)

    result = project.json("run", "d")

    assert result.diagnostics == []
    assert {name: value for name, value in result.values.items() if name != "rows"} == {
        "renamed": 3,
        "cross[0]": 5,
        "cross[1]": 7,
        "cross[2]": 10,
        "cross[3]": 14,
        "written[0]": 4,
        "written[1]": 8,
        "produced[0]": 2,
        "produced[1]": 30,
        "each.scale[0]": 20,
        "each.scale[1]": 30,
        "each.scale__1[0]": 40,
        "each.scale__1[1]": 90,
    }


def test_a_handler_gets_plain_json_for_what_airflow_tags_and_literals_are_not_rendered(project, pipeline):
    pipeline("""
        from dataclasses import dataclass

        @dataclass
        class Point:
            x: int

        @task
        def make():
            moment = datetime(2026, 1, 2, 3, tzinfo=UTC)
            return [(1, 2), moment.date(), moment, timedelta(seconds=90), Point(4), 2**60]

        @task.stub
        def show(value, text: str): ...

        with DAG("d"):
            show(make(), "{{ ds }}")
    """)
    project.handlers("@handler\ndef show(value, text: str):\n    return [*value, text]")

    assert project.json("run", "d").values["show"] == [
        *([1, 2], "2026-01-02", "2026-01-02T03:00:00+00:00", "PT90S", {"x": 4}, 2**60, "{{ ds }}")
    ]


def test_every_mistake_of_a_python_dag_is_reported_at_its_line(project, pipeline):
    pipeline("""
        from typing import TypedDict
        class Totals(TypedDict):
            count: int

        @task
        def words() -> list[str]: ...
        @task
        def totals() -> Totals: ...
        @task
        def wants_text(text: str): ...
        @task.stub
        def add(numbers, extra: int = 1): ...
        @task.stub
        def name() -> str: ...

        @dag
        def d(region="eu"):
            add.override(task_id="from_plain")(words())
            wants_text(add.override(task_id="into_plain")([1]))
            name()
            add.override(task_id="keyed")(totals()["count"])
            add.override(task_id="nested")([words()])
            add.override(task_id="derived")(words().map(int))
            add.override(task_id="param")(region)
            add.override(task_id="item").expand(numbers=[[1], ["2"]])
            wants_text(
                totals()["cuont"],
            )
        d()
    """)
    project.handlers("""
        def add(numbers: list[int], extra: int = 1) -> int: ...
        for task_id in "from_plain into_plain keyed nested derived param item".split():
            task_handler(dag_id="d", task_id=task_id)(add)

        @handler
        def name() -> int: ...
    """)

    result = project.json("check")

    assert sorted((d["line"], d["code"]) for d in result.diagnostics) == [
        *((line, "type-mismatch") for line in (20, 21, 22)),
        *((line, "unsupported-argument") for line in (23, 24, 25, 26)),
        (27, "invalid-argument"),
        (29, "misspelt-xcom-key"),
    ]


def test_a_missing_key_of_an_untyped_result_is_none_with_a_warning(project, pipeline):
    pipeline("""
        with DAG("d"):
            sizes = task(lambda: dict.fromkeys(["width"], 3), task_id="sizes", multiple_outputs=True)()
            task(lambda value: [value], task_id="read")(sizes["widht"])
    """)

    result = project.json("run", "d")

    assert (result.status, result.values["read"]) == (0, [None])
    assert [(d["code"], d["line"], d["hint"]) for d in result.diagnostics] == [
        ("missing-xcom", 5, "did you mean `width`?")
    ]


def test_a_handler_may_use_airflows_own_context_variables_and_hooks(project, pipeline):
    project.env |= {"AIRFLOW_CONN_STORE": "http://me:hunter22@example.org"}
    pipeline(
        """
        @task
        def remember():
            Variable.set("colour", "teal")

        @task.stub
        def look(): ...

        @task_handler(dag_id="d", task_id="look")
        def look_handler():
            print(BaseHook.get_connection("store").password)
            return get_current_context()["ti"].task_id, Variable.get("colour"), Variable.get("absent", default=7)

        with DAG("d"):
            remember() >> look()
    """.replace("@task_handler", "from airflow.sdk import task_handler\n        @task_handler")
    )

    result = project.json("run", "d")

    assert result.values["look"] == ["look", "teal", 7]
    assert "look | ***" in result.stderr


def test_the_dags_that_airflow_would_find_are_loaded_and_no_others(project, pipeline):
    pipeline('DAG("dropped")\nheld = DAG("held")\nwith DAG("quiet", auto_register=False): pass', "dags/a.py")
    pipeline('from a import held\nwith DAG("entered"): pass', "dags/b.py")
    pipeline('with DAG("half"): pass\nraise KeyError("oops")', "dags/c.py")
    pipeline(
        'with DAG("loop"):\n    a, b = task(lambda: 1, task_id="t")(), task(lambda: 1, task_id="t")()\n    a >> b >> a',
        "dags/e.py",
    )

    result = project.json("check")

    assert sorted(result.report["dags"]) == ["entered", "held"]
    assert [(d["code"], d["file"]) for d in result.diagnostics] == [
        ("import-failed", "dags/c.py"),
        ("dependency-cycle", "dags/e.py"),
    ]


def test_a_bundle_of_yaml_stubs_never_imports_airflow(project):
    project.dag("tasks: [{id: look, run: {}}]")
    project.write(
        "dags/handlers.py",
        """
        import sys
        from airflow.sdk import task_handler

        @task_handler(dag_id="d")
        def look():
            return "airflow" in sys.modules
        """,
    )
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"

    result = project.json("run", "d")

    assert result.values == {"look": False}
    assert "| coordinator.cli" in result.stderr
    assert "| airflow" not in result.stderr


def test_without_airflow_a_python_dag_says_how_to_install_it(project):
    venv.create(project.root / "dags/.venv", symlinks=True)
    project.write("dags/handler-host.yaml", "python: .venv/bin/python")
    project.write("dags/pipeline.py", "from airflow.sdk import dag, task")

    [diagnostic] = project.json("check").diagnostics

    assert (diagnostic["severity"], diagnostic["line"]) == ("error", 1)
    assert "`airflow` extra" in diagnostic["message"]


def test_an_airflow_that_lacks_a_private_name_gives_one_message_and_spares_the_handlers(project, pipeline):
    pipeline('with DAG("python"):\n    task(lambda: 1, task_id="one")()')
    project.dag("tasks: [{id: only, run: {}}]")
    project.handlers("import airflow.sdk\n\n@handler\ndef only() -> int:\n    return 1")
    project.write(
        "config/airflow_local_settings.py", "from airflow.sdk.definitions import xcom_arg\n\ndel xcom_arg.ZipXComArg"
    )

    [diagnostic] = project.json("check").diagnostics

    assert diagnostic["code"] == "unsupported-airflow"
    assert "ZipXComArg" in diagnostic["message"]
    assert project.json("run", "d").values == {"only": 1}


def test_a_check_needs_nothing_of_the_task_runner_and_a_run_says_what_it_lacks(project, pipeline):
    pipeline('with DAG("python"):\n    task(lambda: 1, task_id="one")()')
    project.write(
        "config/airflow_local_settings.py",
        "from airflow.sdk.execution_time import task_runner\n\ndel task_runner.finalize",
    )

    assert project.json("check").diagnostics == []
    assert "is not supported" in project.json("run", "python").tasks["one"]["error"]
