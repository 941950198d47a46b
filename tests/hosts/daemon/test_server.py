"""`coordinator serve`, asked through the client that Airflow's tasks use."""

import json
import os
import re
import signal
import stat

import pytest

from coordinator.hosts import counts
from coordinator.hosts.daemon import client as client_module
from coordinator.hosts.daemon.client import Client, NoAnswer
from coordinator.hosts.daemon.greeting import digest_of_sources
from tests.project import eventually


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
    (left,) = node.socket.with_name("serve.sock.watch").iterdir()
    node.serve()
    assert not left.exists()


def test_an_upgrade_is_noticed_although_no_file_has_a_new_size_or_time(project):
    file = project.write("handler_sdk/_host/anything.py", "old")
    status, before = file.stat(), digest_of_sources(project.root)
    file.write_text("new")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert digest_of_sources(project.root) != before


def test_a_client_learns_of_each_cold_start_and_each_crash_once(node, threads):
    counts.take()
    assert [node.result("version"), node.client.close()] == ["one", None]
    assert counts.take() == {"cold_starts": 1}
    node.serve()
    node.result("version")
    counts.take()
    running = threads.submit(node.outcome, "wait")
    os.kill(node.waiting_handler(), signal.SIGKILL)
    assert running.result().HasField("failure")
    assert node.result("version") == "one"
    assert counts.take() == {"host_crashes": 1}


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
