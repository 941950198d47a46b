"""Starts a real Python host and talks to it over gRPC, with no coordinator in between."""

import json
import queue
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import pytest

from handler_sdk._protocol import KEEP_OPEN
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import HostStub
from tests.project import TIME_LIMIT, eventually


@dataclass
class Try:
    outcome: pb.Outcome = None
    log: str = ""
    xcoms: dict = field(default_factory=dict)
    pauses: list = field(default_factory=list)

    @property
    def value(self):
        assert self.outcome.HasField("success"), f"{self.outcome}\n{self.log}"
        return json.loads(self.outcome.success.value)

    @property
    def error(self):
        assert self.outcome.HasField("failure"), self.outcome
        return self.outcome.failure.message


class Host:
    """Every variable's value is its name in capitals, and every connection's host is its id."""

    def __init__(self, project, env):
        self.bundle = project.root / "dags"
        socket = Path(tempfile.mkdtemp(dir="/tmp"), "host")
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "handler_sdk._host", f"--root={self.bundle}"],
            cwd=project.root,
            env=project.env | env | {"TASK_COORDINATOR_SOCKET": str(socket)},
            stdin=subprocess.PIPE,
        )
        self.folder = socket.parent
        eventually(socket.exists)
        self._channel = grpc.insecure_channel(f"unix:{socket}", [("grpc.enable_http_proxy", 0)])
        self._stub = HostStub(self._channel)

    def describe(self, *files, isolation="fork", import_timeout=0, **settings):
        paths = [self.bundle / file for file in files] or sorted(self.bundle.glob("*.py"))
        request = pb.DescribeRequest(
            files=map(str, paths),
            isolation=isolation,
            import_timeout_seconds=import_timeout,
            extension=json.dumps(settings).encode(),
        )
        self.description = self._stub.Describe(request, wait_for_ready=True, timeout=TIME_LIMIT)
        return self

    def run(self, name, /, *, run_id="r", traceparent="", **arguments):
        """One try of a named handler, or of `dag.task`."""
        dag_id, _, task_id = name.rpartition(".")
        start = pb.Start(
            handler_name="" if dag_id else name,
            context=pb.Context(dag_id=dag_id, task_id=task_id, run_id=run_id, map_index=-1, traceparent=traceparent),
            arguments={key: json.dumps(value).encode() for key, value in arguments.items()},
        )
        outbox, seen = queue.SimpleQueue(), Try()
        outbox.put(pb.ExecuteRequest(start=start))
        for response in self._stub.Execute(iter(outbox.get, None), metadata=[KEEP_OPEN], timeout=TIME_LIMIT):
            seen.log += response.log.decode()
            if response.HasField("request"):
                outbox.put(pb.ExecuteRequest(reply=_answer(response.request, seen)))
            if response.HasField("outcome"):
                seen.outcome = response.outcome
                outbox.put(None)
        return seen

    def stop(self):
        self._channel.close()
        self.process.stdin.close()
        self.process.wait(TIME_LIMIT)


def _answer(request, seen):
    match request.WhichOneof("kind"):
        case "get_variable":
            return pb.Reply(id=request.id, variable=request.get_variable.upper())
        case "get_connection":
            name = request.get_connection
            return pb.Reply(id=request.id, connection=pb.Connection(conn_id=name, host=name))
        case "set_xcom":
            seen.xcoms[request.set_xcom.key] = json.loads(request.set_xcom.value)
        case "pause_timeout":
            seen.pauses.append(request.pause_timeout)
    return pb.Reply(id=request.id)


@pytest.fixture
def start_host(project):
    """Every test that uses it also shows that a host leaves neither a process nor a file behind."""
    started = []

    def start(**env):
        started.append(Host(project, env))
        return started[-1]

    yield start
    for host in started:
        host.stop()
        assert host.process.returncode != 0 or not host.folder.exists()
