import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from coordinator.hosts.daemon.client import Client
from coordinator.hosts.daemon.framing import BundleRef
from coordinator.hosts.execution import Execution, failed
from coordinator.model.contract import HandlerId
from coordinator.readers.config.airflow_cfg import Settings
from handler_sdk._protocol import host_pb2 as pb
from tests.project import eventually

HANDLERS = """
    import os, pathlib, time
    WORK = pathlib.Path(__file__).parents[1]
    with (WORK / "imports").open("a") as imports:
        print(os.getpid(), file=imports)
    assert not (WORK / "outage").exists(), "the database is down"

    @handler
    def version():
        return VERSION

    @handler
    def wait(unused: (int if (WORK / "another_signature").exists() else str) = None):
        (WORK / "waiting").write_text(str(os.getpid()))
        while not (WORK / "go").exists():
            time.sleep(0.02)
        return VERSION
"""


class Node:
    def __init__(self, project, socket):
        self.project = project
        self.socket = socket
        self.place = BundleRef.of("dags-folder", project.root / "dags", Settings(None, {}), project.root)
        self.client = Client()
        self.write("one")

    def write(self, version):
        self.project.handlers(HANDLERS + f"\n    VERSION = {version!r}\n")

    def serve(self, *options):
        with (self.project.root / "serve.log").open("w") as log:
            process = self.project.start("serve", *options, stderr=log)
        eventually(lambda: "loaded `dags-folder`" in self.log())
        return process

    def log(self):
        return (self.project.root / "serve.log").read_text()

    def importers(self):
        """The process of each import of the bundle so far."""
        return [int(line) for line in (self.project.root / "imports").read_text().split()]

    def outcome(self, task_id, client=None):
        start = pb.Start(context=pb.Context(dag_id="d", task_id=task_id, map_index=-1))
        with (client or self.client).borrow(self.socket, self.place, [HandlerId("d", task_id)], print) as host:
            if not host.contract.handlers:
                return failed(host.contract.diagnostics[0].message)
            return host.execute(Execution(start, print, lambda request: pb.Reply()))

    def result(self, task_id, client=None):
        return json.loads(self.outcome(task_id, client).success.value)

    def waiting_handler(self):
        file = self.project.root / "waiting"
        return int(eventually(lambda: file.exists() and file.read_text()))


@pytest.fixture
def node(project, monkeypatch):
    monkeypatch.setenv("COORDINATOR_HOME", str(project.home))
    with tempfile.TemporaryDirectory() as short:
        made = Node(project, Path(short, "serve.sock"))
        project.env |= {"AIRFLOW_HOME": str(project.root), "AIRFLOW__COORDINATOR__SOCKET": str(made.socket)}
        yield made
        made.client.close()


@pytest.fixture
def threads(project):
    with ThreadPoolExecutor(8) as pool:
        yield pool
        project.write("go", "")
