"""`coordinator serve`, asked through the client that Airflow's tasks use."""

import json
import os
import re
import signal
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest

from coordinator.hosts import bundle_hosts
from coordinator.hosts.daemon import bundle as bundle_module
from coordinator.hosts.daemon import changes
from coordinator.hosts.daemon import client as client_module
from coordinator.hosts.daemon.client import Client, NoAnswer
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


def test_parses_and_tasks_share_one_import_of_the_bundle(node, threads):
    node.serve()
    described = node.client.describe(node.socket, node.place, print).contract
    assert [handler.id.name for handler in described.handlers] == ["version", "wait"]
    assert list(threads.map(lambda _: node.result("version", Client()), range(16))) == ["one"] * 16
    assert len(node.importers()) == 1
    assert stat.S_IMODE(node.socket.stat().st_mode) == 0o600


def test_a_task_right_after_an_edit_never_gets_the_old_code(node):
    node.serve()
    for version in ("two", "six"):
        node.write(version)
        assert node.result("version") == version


def test_an_edit_is_loaded_unasked_and_the_old_host_ends_only_after_its_try(node, threads, project):
    node.serve()
    running = threads.submit(node.result, "wait", Client())
    node.waiting_handler()
    node.write("two")
    eventually(lambda: "reloaded" in node.log())
    assert node.result("version") == "two"
    old = node.importers()[0]
    assert old in project.processes()
    project.write("go", "")
    assert running.result() == "one"
    eventually(lambda: old not in project.processes())


def test_idle_hosts_are_stopped_and_come_back_when_needed(node, project):
    server = node.serve("--idle", "1")
    eventually(lambda: list(project.processes()) == [server.pid])
    assert node.result("version") == "one"


def test_a_failure_to_import_is_explained_and_not_remembered(node, project):
    outage = project.write("outage", "")
    node.serve()
    assert "the database is down" in node.outcome("version").failure.message
    outage.unlink()
    assert node.result("version") == "one"


def test_cancelling_stops_the_handler_and_spares_the_host(node, threads, project):
    node.serve()
    running = threads.submit(node.outcome, "wait")
    handler = node.waiting_handler()
    node.client.cancel()
    assert running.result().failure.message == "the try was cancelled"
    eventually(lambda: handler not in project.processes())
    node.client.reset()
    assert node.result("version") == "one"
    assert len(node.importers()) == 1


def test_if_it_dies_the_try_fails_without_running_twice_and_the_next_starts_its_own_host(node, threads):
    server = node.serve()
    running = threads.submit(node.outcome, "wait")
    node.waiting_handler()
    server.kill()
    with pytest.raises(NoAnswer, match="ended while the handler was running"):
        running.result()
    assert len(node.importers()) == 1
    assert node.result("version") == "one"
    node.serve()


def test_a_server_from_another_installation_is_not_used(node, monkeypatch, caplog):
    node.serve()
    monkeypatch.setattr(client_module, "GREETING", b"a later release")
    assert node.result("version") == "one"
    assert len(node.importers()) == 2
    assert "from before an upgrade" in caplog.text


def test_a_socket_of_another_user_is_not_used(node, monkeypatch, caplog):
    node.serve()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert node.result("version") == "one"
    assert len(node.importers()) == 2
    assert "belongs to another user" in caplog.text


def test_stopping_frees_the_socket_at_once_and_lets_tries_finish(node, threads, project):
    server = node.serve()
    running = threads.submit(node.result, "wait")
    node.waiting_handler()
    server.terminate()
    eventually(lambda: not node.socket.exists())
    project.write("go", "")
    assert running.result() == "one"
    assert project.finish(server).status == 0


def test_a_second_interrupt_cancels_the_tries(node, threads, project):
    server = node.serve()
    running = threads.submit(node.outcome, "wait")
    node.waiting_handler()
    server.send_signal(signal.SIGTERM)
    eventually(lambda: "interrupt again" in node.log())
    server.send_signal(signal.SIGTERM)
    assert running.result().failure.retryable
    assert project.finish(server).status == 0


def test_a_second_server_is_refused_and_the_first_goes_on(node, project):
    node.serve()
    second = project.text("serve")
    assert second.status == 2
    assert "another `coordinator serve`" in second.stderr
    assert node.result("version") == "one"
    assert len(node.importers()) == 1


def test_a_file_in_place_of_the_socket_is_kept(node, project):
    node.socket.write_text("notes")
    result = project.text("serve")
    assert (result.status, node.socket.read_text()) == (2, "notes")
    assert "cannot listen" in result.stderr


def test_a_misspelt_bundle_name_stops_it_from_starting(node, project):
    entry = {"classpath": "coordinator.airflow.PythonCoordinator", "kwargs": {"task_handler_bundle_name": "dag-folder"}}
    project.write("airflow.cfg", f"[sdk]\ncoordinators = {json.dumps({'python': entry})}\n")
    result = project.text("serve")
    assert result.status == 2
    assert "did you mean `dags-folder`?" in result.stderr


def test_it_logs_each_try_and_lists_its_hosts(node, project):
    down = project.json("serve", "--status")
    assert (down.status, down.report["process_id"]) == (1, None)
    assert "No such file" in down.diagnostics[0]["message"]
    server = node.serve()
    node.result("version")
    line = r'^\d{4}-\d\d-\d\dT[\d:.]+\+00:00 try dag_id="d" task_id="version" .* outcome="success" seconds=[\d.]+$'
    assert len(re.findall(line, node.log(), re.MULTILINE)) == 1
    up = project.json("serve", "--status")
    assert (up.status, up.report["process_id"]) == (0, server.pid)
    ((host,),) = [bundle["hosts"] for bundle in up.report["bundles"]]
    assert (host["handlers"], host["errors"]) == (2, 0)
    assert host["process_ids"][0] in project.processes()
    assert "  handlers.py: handlers: 2, errors: 0" in project.text("serve", "--status").stdout


def test_the_hosts_of_an_old_commit_stop_long_before_those_of_the_one_that_new_runs_use(node, project):
    node.serve("--idle", "20")
    old, new = (msgspec.structs.replace(node.place, version=version) for version in ("old", "new"))
    node.client.describe(node.socket, new, print)
    node.client.prefer(node.socket, new)
    node.client.describe(node.socket, old, print)
    eventually(lambda: "stopped the idle hosts of `dags-folder` at commit old" in node.log())
    assert "stopped the idle hosts of `dags-folder` at commit new" not in node.log()


def test_a_task_does_not_wait_for_the_build_of_another_host(node, project, threads):
    project.write(
        "dags/slow/handler-host.yaml", "build: touch ../../building; while test -e ../../hold; do sleep 0.1; done"
    )
    project.handlers("@handler\ndef other(): ...", "dags/slow/other.py")
    node.serve()
    hold = project.write("hold", "")
    (project.root / "building").unlink()
    project.write("dags/slow/source.txt", "edited")
    eventually((project.root / "building").exists)
    try:
        assert threads.submit(node.result, "version").result(60) == "one"
    finally:
        hold.unlink()


def test_without_serve_a_later_task_starts_only_its_own_host_and_an_edit_ends_that(node, project):
    neighbour = "import pathlib\npathlib.Path(__file__).parents[1].joinpath('neighbour').touch()\n"
    project.handlers(neighbour + "@handler\ndef other(): ...", "dags/neighbour.py")
    assert node.result("version") == "one"
    node.client.close()
    (project.root / "neighbour").unlink()
    assert node.result("version") == "one"
    node.client.close()
    assert not (project.root / "neighbour").exists()
    project.handlers("@handler\ndef version(): ...", "dags/neighbour.py")
    with node.client.borrow(node.socket, node.place, [HandlerId("d", "version")], print) as host:
        assert len(host.contract.handlers) == 2


def test_a_task_reads_no_folder_of_a_bundle_that_has_not_changed(node, monkeypatch):
    def borrow():
        with bundle.borrow([HandlerId("d", "version")]) as (_, host):
            return host

    bundle = bundle_module.ServedBundle(node.place, print, None)
    try:
        first = borrow()
        monkeypatch.setattr(bundle_module, "Plan", None)
        monkeypatch.setattr(bundle_hosts, "snapshot", None)
        assert [borrow() for _ in range(20)] == [first] * 20
    finally:
        monkeypatch.undo()
        bundle.close()


def test_a_watch_notices_an_edit_at_once_a_moved_link_and_an_edit_that_sends_no_event(project, monkeypatch):
    monkeypatch.setattr(changes, "_LEAST_SECONDS_BETWEEN_COMPARISONS", 0)
    for name in ("one/file", "two/file", "unwatched/file"):
        project.write(name, "")
    (link := project.root / "current").symlink_to("one")
    watch = changes.ChangeWatch(link, pytest.fail)
    try:
        assert [watch.has_changed(), watch.has_changed()] == [True, False]
        for number in range(50):
            project.write("one/file", str(number))
            assert [watch.has_changed(), watch.has_changed()] == [True, False]
        project.write("one/__pycache__/file.pyc", "")
        assert not watch.has_changed()
        link.unlink()
        link.symlink_to("two")
        assert [watch.has_changed(), watch.has_changed()] == [True, False]
        assert watch.compare_files([project.root / "unwatched"])
        assert [watch.has_changed(), watch.has_changed()] == [True, False]
    finally:
        watch.close()


def test_a_parse_starts_nothing_for_a_contract_and_a_task_compares_its_host_with_it(node, project):
    assert project.text("contract").status == 0
    imports = len(node.importers())
    assert len(node.client.describe(node.socket, node.place, print).contract.handlers) == 2
    assert len(node.importers()) == imports
    project.write("another_signature", "")
    assert node.result("version") == "one"
    assert "the contract gives another signature to the handler for `wait`" in node.outcome("wait").failure.message
    node.write("two")
    described = node.client.describe(node.socket, node.place, print).contract
    assert [diagnostic.code for diagnostic in described.diagnostics] == ["outdated-contract"]
    assert [handler.id.name for handler in described.handlers] == ["version", "wait"]
