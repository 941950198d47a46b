"""What hosts and builds may take from the machine, and leave on it."""

import json
import sys

import pytest

from tests.cli.test_init import found_by_airflow
from tests.project import eventually

SECRETS = (
    "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN",
    "AIRFLOW__CELERY__BROKER_URL_CMD",
    "AIRFLOW__CORE__FERNET_KEY_SECRET",
    "AIRFLOW__API_AUTH__JWT_SECRET",
    "AIRFLOW_CONN_AIRFLOW_DB",
)
CREDENTIALS = {
    "AIRFLOW_CONN_SHOP": "postgres://asked",
    "AIRFLOW_VAR_REGION": "asked",
    "AIRFLOW__SECRETS__BACKEND_KWARGS": '{"role": "asked"}',
    "AIRFLOW__ELASTICSEARCH__HOST": "https://ada:asked@search",
    "AIRFLOW__OPENLINEAGE__TRANSPORT": '{"auth": {"apiKey": "asked"}}',
}
GREEDY = """
    import time

    @handler
    def greedy():
        held = b"x" * (400 << 20)
        time.sleep(60)

    @handler
    def modest(): ...
"""
# A host with a `command`, which takes one try at a time and runs it in its own process.
OWN_HOST = """
    import os, sys, time
    from concurrent.futures import ThreadPoolExecutor
    import grpc
    from handler_sdk._protocol import host_pb2 as pb, host_pb2_grpc as service

    class Host(service.HostServicer):
        def Describe(self, request, context):
            handlers = [pb.Handler(dag_id="d", task_id=name) for name in ("greedy", "modest")]
            return pb.DescribeResponse(protocol_version=1, language="other", handlers=handlers)

        def Execute(self, requests, context):
            if next(requests).start.context.task_id == "greedy":
                held = b"x" * (400 << 20)
                time.sleep(60)
            yield pb.ExecuteResponse(outcome=pb.Outcome(success=pb.Success(value=b"null")))

    server = grpc.server(ThreadPoolExecutor(2))
    service.add_HostServicer_to_server(Host(), server)
    server.add_insecure_port("unix:" + os.environ["TASK_COORDINATOR_SOCKET"])
    server.start()
    sys.stdin.read()
    os._exit(0)
"""


def test_a_build_gets_no_credential_that_is_not_named_and_a_local_host_gets_all_but_airflows_own(project):
    project.env |= dict.fromkeys(SECRETS, "private") | CREDENTIALS | {"AIRFLOW__CORE__PARALLELISM": "3"}
    project.write("airflow.cfg", "[api]\nsecret_key = private\n[smtp]\nsmtp_password = asked")
    project.write(".env", "AIRFLOW__CORE__FERNET_KEY=private\nSTAGE=local\nAIRFLOW_VAR_A=asked\nAIRFLOW_VAR_B=named")
    project.write("dags/handler-host.yaml", "build: env > ../built\npass_env: [AIRFLOW_VAR_B, UNSET]")
    project.dag("tasks: [{id: one, run: {}}]")
    project.handlers("import os\n@handler\ndef one(): return [f'{name}={text}' for name, text in os.environ.items()]")

    in_host = project.json("run", "d").values["one"]

    in_build = (project.root / "built").read_text().splitlines()
    for variables in (in_host, in_build):
        assert {"AIRFLOW_VAR_B=named", "STAGE=local", "AIRFLOW__CORE__PARALLELISM=3"} <= set(variables)
        assert not [variable for variable in variables if variable.endswith("=private")]
    assert not [variable for variable in in_build if "asked" in variable]
    assert len([variable for variable in in_host if "asked" in variable]) == len(CREDENTIALS) + 2


@pytest.mark.filterwarnings("ignore:GitWildMatchPattern:DeprecationWarning")
def test_even_a_failed_build_leaves_no_link_that_stops_airflows_walk(project):
    build = "mkdir -p .sdk node_modules/@x && ln -s ../../.sdk node_modules/@x/sdk; exit 1"
    manifest = project.write("dags/host/handler-host.yaml", f"command: [node]\nbuild: {build}")

    assert project.json("check").codes == ["build-failed"]
    for syntax in ("glob", "regexp"):
        assert manifest in found_by_airflow(project.root / "dags", syntax)


def test_a_build_and_its_children_die_with_a_killed_command(project):
    project.write("dags/handler-host.yaml", "command: [host]\nbuild: sleep 601 & sleep 602")
    command = project.start("check")
    eventually(lambda: {"sleep 601 ", "sleep 602 "} <= set(project.processes().values()))

    command.kill()

    eventually(lambda: not project.processes())


@pytest.mark.parametrize("has_command", [False, True])
def test_a_try_over_its_memory_limit_fails_naming_it_and_the_next_try_runs(project, has_command):
    manifest = "memory_limit: 200MiB\n"
    if has_command:
        manifest += f"command: {json.dumps([sys.executable, str(project.write('host.py', OWN_HOST))])}"
    else:
        project.handlers(GREEDY)
    project.write("dags/handler-host.yaml", manifest)
    project.dag("tasks: [{id: greedy, run: {}}, {id: modest, needs: [greedy], trigger_rule: all_done, run: {}}]")

    result = project.json("run", "d")

    assert result.states == {"greedy": "failed", "modest": "success"}
    assert "`memory_limit` (200 MiB)" in result.tasks["greedy"]["error"]


def test_a_wrapper_that_the_build_installs_is_followed_on_the_first_check(project):
    project.write("wrapper.py", "from handler_sdk import task_handler as step")
    project.write(
        "dags/handler-host.yaml", "build: mkdir ../lib && cp ../wrapper.py ../lib/kit.py\nenv: {PYTHONPATH: lib}"
    )
    project.write("dags/work.py", "from kit import step\n@step\ndef one(): ...")
    project.dag("tasks: [{id: one, run: {}}]")

    assert project.json("check").codes == []
