"""`[core] sensitive_var_conn_names`, set in the project's own file, in what the commands print and keep."""

from tests.project import SCHEMA
from tests.repositories import Repository

CONFIG = "[core]\nsensitive_var_conn_names = pin\n"
HANDLERS = """
    from handler_sdk import task_handler

    @task_handler
    def pay(pin: str = "", card: int = 0): ...
"""


def yaml_dag(arguments):
    return f"{SCHEMA}dag_id: d\ntasks:\n  - id: pay\n    run:\n      {arguments}\n"


def test_check_quotes_no_such_literal_and_no_line_that_has_one(project):
    project.write("airflow.cfg", CONFIG)
    project.write("dags/handlers.py", HANDLERS)
    project.write("dags/d.yaml", yaml_dag("pin: 07654321\n      card: {pin: hidden-1}"))
    project.write(
        "dags/plain.py",
        """
        from airflow.sdk import DAG, task

        @task
        def enter(pin: int): ...

        with DAG("plain"):
            enter(pin="hidden-2")
        """,
    )

    shown = project.text("check").stdout

    assert "the argument `pin` of `pay` is ***, not str" in shown
    assert 'the argument `card` of `pay` is {"pin": "***"}, not int' in shown
    assert "the argument `pin` of `enter` is ***, not int" in shown
    assert "hidden" not in shown and "7654321" not in shown
    assert not any(b"hidden" in path.read_bytes() for path in (project.home / "records").iterdir())


def test_nor_do_render_and_diff(project):
    repository = Repository(project.root / "repository")
    project.root = repository.path
    repository.commit({"dags/handlers.py": HANDLERS, "dags/d.yaml": yaml_dag("card: {pin: hidden-0}")})
    project.write("airflow.cfg", CONFIG)
    project.write("dags/d.yaml", yaml_dag("pin: hidden-1"))

    for command in (["render", "d"], ["diff"]):
        shown = project.text(*command).stdout
        assert "***" in shown and "hidden" not in shown
