"""Pushes to a repository of handlers while the cluster runs. Each test goes on from the one before it.

Two stubs of the Dag start together, one on the worker that has `coordinator serve` and one on the other.
"""

import re
import time

import pytest

from tests.airflow.cluster import sources
from tests.airflow.cluster.conftest import Run
from tests.project import TIME_LIMIT, eventually

pytestmark = pytest.mark.cluster

STUBS = ("left", "right", "version")


def results(run):
    return {run.xcom(task_id) for task_id in STUBS}


def push(cluster, version):
    return cluster.releases.commit({"version.txt": version})[:12]


def shown_in_ui(cluster):
    time.sleep(0.5)
    dag = cluster.api.call("dags/releases/details")
    warnings = [w for w in cluster.api.every("dagWarnings", "dag_warnings") if w["dag_id"] == "releases"]
    return f"{dag['tags']} {dag['doc_md']} {warnings}"


def test_serve_builds_a_push_before_any_task_uses_it(cluster):
    assert results(cluster.run("releases")) == {"one"}
    commit = push(cluster, "two")
    eventually(lambda: f"commit {commit} of `releases` is ready" in cluster.log("serve"), TIME_LIMIT)
    builds = cluster.work / "builds.txt"
    built_by_serve = builds.read_text().count(f"/bundles/releases/versions/{commit}")
    assert built_by_serve
    run = cluster.run_again("releases")
    assert results(run) == {"two"}
    assert builds.read_text().count(f"/bundles/releases/versions/{commit}") == built_by_serve
    assert f"at commit {commit}" in run.log("version")
    assert re.search(rf'^\S+ try dag_id="releases" task_id="left" .*version="{commit}', cluster.log("serve"), re.M)


def test_a_push_that_does_not_build_leaves_the_release_in_use_and_says_so(cluster):
    good = cluster.releases.git("rev-parse", "HEAD")[:12]
    broken = push(cluster, "broken")
    said = f"commit {broken} of the bundle `releases` cannot be built or loaded, so its release, {good}, is used"
    eventually(lambda: f"commit {broken} of `releases` cannot be built or loaded" in cluster.log("serve"), TIME_LIMIT)
    cluster.parse_again("releases")
    run = cluster.run_again("releases")
    assert results(run) == {"two"}
    assert [said in run.log(task_id) for task_id in STUBS] == [True] * 3
    eventually(lambda: said in shown_in_ui(cluster), TIME_LIMIT)
    assert "fallback-handlers" in shown_in_ui(cluster)


def test_tasks_go_on_while_the_remote_is_away(cluster):
    away = cluster.releases.path.rename(cluster.work / "away")
    try:
        eventually(lambda: "cannot follow `releases`" in cluster.log("serve"), TIME_LIMIT)
        run = cluster.run_again("releases")
    finally:
        away.rename(cluster.releases.path)
    assert results(run) == {"two"}
    assert "the bundle `releases` cannot be fetched, so its release" in run.log("left") + run.log("right")


def test_clearing_a_task_picks_up_a_hotfix(cluster):
    run = cluster.run("releases")
    push(cluster, "mended")
    clear = {"dry_run": False, "only_failed": False, "run_on_latest_version": True, "include_downstream": True}
    run_id = cluster.api.call(run.path)["dag_run_id"]
    cluster.api.call("dags/releases/clearTaskInstances", clear | {"dag_run_id": run_id, "task_ids": ["left"]})
    assert [run.finish().xcom(task_id) for task_id in STUBS] == ["mended", "one", "mended"]


def test_a_build_that_hangs_shows_in_the_status_and_a_revert_cancels_it(cluster):
    hanging = push(cluster, "hang")
    eventually(lambda: f"/bundles/releases/versions/{hanging}" in (cluster.work / "builds.txt").read_text())
    run = Run(cluster.api, cluster.api.trigger("releases"))
    assert f"newest commit {hanging}: building" in cluster.command("serve", "--status")
    cluster.releases.git("revert", "--no-edit", "HEAD")
    assert results(run.finish()) == {"mended"}
    eventually(lambda: f"the build of commit {hanging} of `releases` was cancelled" in cluster.log("serve"))


def test_a_push_that_the_dag_does_not_fit_disables_nothing(cluster):
    fitting = cluster.releases.git("rev-parse", "HEAD")[:12]
    handlers = sources.RELEASES_HANDLERS.replace("version()", "version(flavour: str)")
    commit = cluster.releases.commit({"handlers.py": handlers, "version.txt": "unfit"})[:12]
    eventually(lambda: f"commit {commit} of `releases` is ready" in cluster.log("serve"), TIME_LIMIT)
    cluster.parse_again("releases")
    run = cluster.run_again("releases")
    assert results(run) == {"mended"}
    said = f"Dag `releases` does not fit release {commit} of the bundle `releases`, so it stays on {fitting}"
    assert re.search(rf'"level": "warning"[^{{]*{said}|{said}[^{{]*"level": "warning"', run.log("version"))
    eventually(lambda: said in shown_in_ui(cluster), TIME_LIMIT)
    assert "releases.py" not in cluster.import_errors()
    assert not cluster.api.call("dags/bystander")["is_stale"]


def test_a_pin_rolls_every_node_back(cluster):
    first = cluster.releases.git("rev-list", "--max-parents=0", "HEAD")
    assert cluster.release("releases", "--pin", first[:8])["is_pinned"]
    assert results(cluster.run_again("releases")) == {"one"}


def test_the_hosts_of_an_old_commit_stop(cluster):
    eventually(lambda: "stopped the idle hosts of `releases` at commit" in cluster.log("serve"), TIME_LIMIT)
