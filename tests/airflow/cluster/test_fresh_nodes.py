"""A Go host and a Python host with its own libraries, on nodes that have an empty disk and no toolchain.

Each test goes on from the one before it.
"""

import pytest

from tests.airflow.cluster.conftest import Run

pytestmark = pytest.mark.cluster


def results(run):
    return run.xcom("greet"), run.xcom("libraries")


def test_a_commit_that_is_not_published_fails_with_both_causes(cluster):
    log = cluster.run("shipped").log("greet")
    assert "the build store has no entry" in log
    assert "cannot run `go`" in log


def test_what_is_published_runs_there_even_after_a_push_that_changes_only_the_readme(cluster):
    published = cluster.command("build", "--bundle", cluster.shipped.path, knows_bundles=False)
    assert published.count("published") == 2
    commit = cluster.shipped.commit({"go/README.md": "Greets.", "README.md": "Handlers."})
    run = cluster.run_again("shipped")
    assert results(run) == ("one", "1.3.24")
    assert run.xcom("libraries", "handler_bundle_version") == commit
    assert "fetched the build of" in run.log("greet")
    assert "fetched the libraries of" in run.log("libraries")
    assert cluster.release("shipped")["release"] == commit


def test_a_new_node_does_not_hold_a_run_to_a_commit_that_it_has_seen_fail(cluster):
    good = cluster.shipped.git("rev-parse", "HEAD")
    broken = cluster.shipped.commit({"go/main.go": "package main\nnot Go"})
    run = cluster.run_again("shipped")
    assert results(run) == ("one", "1.3.24")
    said = (
        f"commit {broken[:12]} of the bundle `shipped` cannot be built or loaded, so its release, {good[:12]}, is used"
    )
    assert said in run.log("greet")
    assert said in run.log("libraries")


def test_a_node_that_cannot_get_the_release_fails_the_try(cluster):
    away = cluster.shipped.path.rename(cluster.work / "shipped_away")
    try:
        run = Run(cluster.api, cluster.api.trigger("shipped")).finish("failed")
    finally:
        away.rename(cluster.shipped.path)
    assert "fetching `shipped` failed" in run.log("greet")
    assert "AirflowFailException" not in run.log("greet"), "it may be retried"
