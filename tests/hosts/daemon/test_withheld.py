"""A handler that reads what hosts on Airflow do not inherit gets its true value, or fails."""

import json

import pytest

from coordinator.hosts.execution import Execution
from coordinator.model.contract import HandlerId
from handler_sdk._protocol import host_pb2 as pb

ON_AIRFLOW = {
    "AIRFLOW_VAR_REGION": "north",
    "AIRFLOW_VAR_NORTH_SHOP": "oslo",
    "AIRFLOW_CONN_SHOP": "postgres://me:pa55word@db/shop",
    "AIRFLOW__TEAM__API_KEY": "k3y-k3y",
}
CAUTIOUS = """
def read(name):
    try:
        return os.environ[name]
    except Exception:
        return "default"
"""


def answer(request):
    if request.HasField("get_connection"):
        return pb.Reply(connection=pb.Connection(conn_id="shop", conn_type="postgres", host="db", extra=b"{}"))
    return pb.Reply(variable=ON_AIRFLOW.get(f"AIRFLOW_VAR_{request.get_variable.upper()}"))


@pytest.fixture
def outcome(node, project, monkeypatch):
    """The result or the error of a handler that returns `expression`, in a file that begins with `top`."""
    for name, value in ON_AIRFLOW.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site-packages"), prepend=":")

    def run(top, expression):
        project.handlers(f"import os\n{CAUTIOUS}\n{top}\n@handler\ndef look(): return {expression}\n")
        start = pb.Start(context=pb.Context(dag_id="d", task_id="look", map_index=-1))
        with node.client.borrow(node.socket, node.place, [HandlerId("d", "look")], print) as host:
            if not host.contract.handlers:
                return host.contract.diagnostics[0].message
            ended = host.execute(Execution(start, print, answer))
        return ended.failure.message or json.loads(ended.success.value)

    return run


def test_a_variable_has_its_value_at_the_top_of_a_file_and_in_a_handler(outcome):
    top = "REGION = read('AIRFLOW_VAR_REGION')\nSHOP = read(f'AIRFLOW_VAR_{REGION.upper()}_SHOP')"
    in_handler = "read('AIRFLOW_VAR_NORTH_SHOP'), read('AIRFLOW_VAR_UNSET'), read('AIRFLOW_CONN_UNSET')"
    assert outcome(top, f"[REGION, SHOP, {in_handler}]") == ["north", "oslo", "oslo", "default", "default"]


def test_a_variable_that_a_handler_removes_is_gone(outcome):
    assert outcome("", "[os.environ.pop('AIRFLOW_VAR_REGION'), read('AIRFLOW_VAR_REGION')]") == ["north", "default"]


@pytest.mark.parametrize("also", ["", "import time; NOW = time.time()"])
def test_a_library_that_reads_a_variable_on_import_gets_its_value(outcome, project, also):
    project.write("site-packages/company.py", "import os\nREGION = os.getenv('AIRFLOW_VAR_REGION', 'default')")
    assert outcome(f"import company\n{also}", "company.REGION") == "north"


def test_what_cannot_be_given_fails_the_try_with_the_remedy(outcome, project):
    assert "`pass_env: [AIRFLOW__TEAM__API_KEY]`" in outcome("", "read('AIRFLOW__TEAM__API_KEY')")
    assert "read it inside the handler" in outcome("REGION = os.environ['AIRFLOW_VAR_REGION']", "REGION")
    top = "SHOP = read('AIRFLOW_CONN_SHOP')"
    assert "use `Connection.get`, or write `pass_env: [AIRFLOW_CONN_SHOP]`" in outcome(top, "SHOP")
    project.write("dags/handler-host.yaml", "pass_env: [AIRFLOW_CONN_SHOP]")
    assert outcome(top, "SHOP") == ON_AIRFLOW["AIRFLOW_CONN_SHOP"]
