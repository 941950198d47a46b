"""One release of a handler bundle for all nodes: the stories of `release_stories.py`, `serve`, and the command."""

import contextlib
import json
import os
import re
import socket
import tempfile
import time
from pathlib import Path

import pytest

from coordinator.cli.commands import serve
from coordinator.hosts.daemon.framing import Following, Released
from tests.airflow.plugin.stock import OURS
from tests.project import REPOSITORY, eventually
from tests.repositories import Repository

STORIES = re.findall(r"^def (\w+)\(story\):", Path(__file__).with_name("release_stories.py").read_text(), re.MULTILINE)

DAG = """
    from airflow.sdk import DAG, task

    @task.stub(queue="routed")
    def load(region): ...

    with DAG("sales"):
        load("eu") >> load.override(task_id="again")("us")
"""
HANDLER = "from handler_sdk import task_handler\n@task_handler\ndef load({}): ...\n"


@pytest.fixture(scope="module")
def failures(install):
    stock = install(migrated=True)
    stock.env["PYTHONPATH"] += f"{os.pathsep}{REPOSITORY}"
    result = stock.python("-m", "tests.airflow.plugin.release_stories")
    assert result.status == 0, result.stdout
    return json.loads((stock.root / "failures.json").read_text())


@pytest.mark.parametrize("story", STORIES)
def test_story(failures, story):
    assert failures[story] is None, failures[story]


def routed_to_git(stock):
    remote = Repository(stock.root / "remote")
    local = json.loads(stock.env["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"])
    stock.set("dag_processor", dag_bundle_config_list=[*local, remote.entry("finance", refresh_interval=1)])
    stock.route(routed=(OURS, "finance"))
    stock.write("dags/sales.py", DAG)
    return remote


def test_with_no_database_a_dag_bag_is_checked_against_the_newest_commit_and_the_command_says_so(
    install,
):
    stock = install()
    routed_to_git(stock).commit({"load.py": HANDLER.format("area")})
    assert "has no parameter `region`" in stock.parse()["errors"]["sales.py"]
    result = stock.text("releases")
    assert result.status == 2
    assert "cannot read the release of `finance`" in result.stderr


def test_serve_builds_ahead_shows_what_is_held_and_tasks_warn_and_send_metrics(install):
    def status():
        return next(iter(stock.json("serve", "--status").report["releases"]), {})

    def until(state, commit):
        eventually(lambda: f"commit {commit[:12]} of `finance` {state}" in log.read_text())

    stock = install(migrated=True)
    remote = routed_to_git(stock)
    manifest = f"build: test ! -e hang || {{ touch {stock.root}/hanging; sleep 600; }}; test ! -e broken"
    good = remote.commit({"handler-host.yaml": manifest, "load.py": HANDLER.format("region")})
    log = stock.root / "serve.log"
    with tempfile.TemporaryDirectory() as short, socket.socket(type=socket.SOCK_DGRAM) as statsd, log.open("w") as file:
        statsd.bind(("127.0.0.1", 0))
        stock.set("metrics", statsd_on="True", statsd_host="127.0.0.1", statsd_port=statsd.getsockname()[1])
        stock.set("coordinator", socket=f"{short}/serve.sock")
        server = stock.start("serve", stderr=file)
        try:
            until("is ready", good)
            assert stock.parse()["shown"] == {"sales": ""}

            hanging = remote.commit({"hang": ""})
            eventually((stock.root / "hanging").exists)
            assert status().items() >= {"release": good, "newest": hanging, "state": "building"}.items()
            (remote.path / "hang").unlink()
            renamed = remote.commit({"load.py": HANDLER.format("area")})
            until("was cancelled", hanging)
            until("is ready", renamed)
            assert stock.text("serve", "--status", "--strict").status == 0
            assert "stays on" in stock.parse()["shown"]["sales"]

            broken = remote.commit({"broken": ""})
            until("cannot be built or loaded", broken)
            held = stock.text("serve", "--status", "--strict")
            assert held.status == 1
            assert f"finance: release {renamed[:12]}, newest commit {broken[:12]}: held for" in held.stdout
            remote.path.rename(stock.root / "away")
            eventually(lambda: "warning: cannot follow `finance`" in log.read_text())
            assert status()["state"] == "stuck"
            (stock.root / "away").rename(remote.path)
        finally:
            server.terminate()
            stock.finish(server)
        assert "airflow.coordinator.build_failures:1|c" in received(statsd)
        output = stock.test(["sales"])
        metrics = received(statsd)

    assert {state for state, _ in stock.instances("sales").values()} == {"success"}
    assert len(re.findall(rf"warning.*or loaded, so its release, {renamed[:12]}, is used", output)) >= 2, output
    assert output.count(f"from the bundle `finance` at commit {good[:12]}") == 2
    for metric in ("tries.success:1|c", "cold_starts:1|c", "fallbacks:1|c", "commits_behind.finance:1|g"):
        assert f"airflow.coordinator.{metric}" in metrics
    shown = stock.text("releases", "--strict")
    assert shown.status == 1
    for line in (
        f"  release  {renamed[:12]} (built and loaded at",
        f"  newest   {broken[:12]} (1 commit ahead)",
        "  held back: it cannot be built or loaded\n    error[build-failed]",
        f"  Dag `sales` stays on {good[:12]}\n    error[",
    ):
        assert line in shown.stdout


@pytest.mark.parametrize(
    ("state", "since", "reported", "last_build", "broken", "shown"),
    [
        ("building", 500, 0, 1, None, "building"),
        ("building", 700, 0, 1, None, "stuck"),
        ("building", 700, 0, 400, None, "building"),
        ("ready", 700, 200, 1, None, "stuck"),
        ("ready", 700, 0, 1, "newest", "held"),
        ("ready", 700, 0, 1, "older", "ready"),
    ],
)
def test_the_status_tells_a_slow_build_from_a_stuck_one(state, since, reported, last_build, broken, shown):
    now = time.time()
    following = Following("finance", state, "newest", now - since, now - reported, build_seconds=last_build)
    assert serve._progress(following, Released("finance", "release", broken=broken)).state == shown


def received(statsd):
    statsd.setblocking(False)
    packets = []
    with contextlib.suppress(BlockingIOError):
        while True:
            packets.append(statsd.recv(4096).decode())
    return "\n".join(packets)
