import contextlib
import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from conformance import life
from conformance.__main__ import main
from conformance.cases import load_cases, same
from conformance.subject import Subject
from tests.toolchains import require

HOSTS = Path(__file__).parents[1] / "conformance" / "hosts"
LANGUAGES = sorted(manifest.parent.name for manifest in HOSTS.glob("*/handler-host.yaml"))

# Answers tries with 1.0, describes values wrongly, and outlives its coordinator.
CARELESS_HOST = """
import os
from concurrent.futures import ThreadPoolExecutor
import grpc
from handler_sdk._protocol import host_pb2 as pb, host_pb2_grpc

class Host(host_pb2_grpc.HostServicer):
    def Describe(self, request, context):
        values = pb.Parameter(name="values", required=True)
        handler = pb.Handler(dag_id="conformance", task_id="echo_list", parameters=[values])
        liar = pb.Handler(dag_id="conformance", task_id="noop", returns=b'{"type": "string"}')
        return pb.DescribeResponse(protocol_version=1, handlers=[handler, liar])

    def Execute(self, requests, context):
        task_id = next(requests).start.context.task_id
        value = b"" if task_id == "noop" else b"1.0"
        yield pb.ExecuteResponse(outcome=pb.Outcome(success=pb.Success(value=value)))
        if task_id == "log":
            yield pb.ExecuteResponse(log=b"late")

server = grpc.server(ThreadPoolExecutor())
host_pb2_grpc.add_HostServicer_to_server(Host(), server)
server.add_insecure_port("unix:" + os.environ["TASK_COORDINATOR_SOCKET"])
server.start()
server.wait_for_termination()
"""


@pytest.fixture(scope="module", params=LANGUAGES)
def subject(request):
    require(request.param)
    with contextlib.closing(Subject(HOSTS / request.param)) as subject:
        yield subject


@pytest.mark.parametrize("case", load_cases(), ids=lambda case: case.name)
def test_host_conforms(subject, case):
    subject.check(case)


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ("describes a list as never null", "accepts None"),
        ("keeps 64-bit integers exact", "the result is 1.0"),
        ("sends no value", "the schema of the result"),
        ("refuses a missing argument", "expected a failure"),
        ("sends the log before the outcome", "a `log` followed the outcome"),
        ("exits with status 2", "the exit status is 1"),
        ("removes its socket", "the host is still running"),
    ],
)
def test_the_command_fails_a_careless_host(tmp_path, monkeypatch, case, complaint):
    monkeypatch.setattr(life, "_EXIT_SECONDS", 0.1)
    (tmp_path / "handler-host.yaml").write_text(json.dumps({"command": [sys.executable, "-c", CARELESS_HOST]}))
    result = CliRunner().invoke(main, [str(tmp_path), "-k", case])
    assert result.exit_code == 1
    assert result.output.startswith("FAIL")
    assert complaint in result.output


def test_the_command_explains_a_folder_that_is_not_a_host(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path)])
    assert result.exit_code == 1
    assert "handler-host.yaml" in result.output


@pytest.mark.parametrize(
    ("actual", "expected"),
    [(3.0, 3), (True, 1), (1, True), (None, []), ({"a": None}, {}), ([2**53], [2**53 + 1]), (True, 1.0)],
)
def test_values_that_only_look_alike_are_different(actual, expected):
    assert not same(actual, expected)
