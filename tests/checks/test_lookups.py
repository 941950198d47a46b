"""What is found by looking at imported objects must follow the files that those came from."""

SHARED = """
from airflow.sdk import task
import kit

@task
def load():
    kit.later.run(), kit.fetch("monday")
"""
DAG = "from airflow.sdk import DAG\nfrom tasks import load\nwith DAG('{}'):\n    load()\n"


def test_a_finding_goes_when_what_it_relied_on_changes(project):
    project.write("dags/kit/__init__.py", "def fetch(): ...\n")
    project.write("dags/tasks.py", SHARED)
    for name in "abc":
        project.write(f"dags/{name}.py", DAG.format(name))

    def found():
        return {(each["dag_id"], each["code"]) for each in project.json("check").diagnostics}

    assert found() == {(name, code) for name in "abc" for code in ("unknown-attribute", "helper-mismatch")}
    project.write("dags/kit/later.py", "def run(): ...\n")
    assert found() == {(name, "helper-mismatch") for name in "abc"}
    project.write("dags/kit/__init__.py", "def fetch(day): ...\n")
    assert found() == set()
