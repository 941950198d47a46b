"""What the coordinator does for a host that has a `command`, whatever its language."""

import json

import pytest

from tests.project import REPOSITORY
from tests.toolchains import require


@pytest.mark.parametrize(
    ("manifest", "code", "output"),
    [
        ("build: echo 'main.x:3 no such type' >&2; exit 1\ncommand: [bin/host]", "build-failed", "no such type"),
        ("build: [absent-compiler]\ncommand: [bin/host]", "build-failed", "absent-compiler"),
        ("command: echo 'cannot load'; exit 2", "host-failed", "cannot load"),
    ],
)
def test_a_host_that_does_not_come_up_is_one_error_and_stops_only_the_dags_that_may_need_it(
    project, manifest, code, output
):
    project.write("dags/other/handler-host.yaml", manifest)
    project.dag("tasks: [{id: theirs, run: {}}, {id: ours, run: {}}]")
    project.dag("tasks: [{id: ours, run: {}}]", "e")
    project.handlers("@handler\n@task_handler('e')\ndef ours(): ...")

    refused, other = project.json("run", "d"), project.json("run", "e")

    assert (refused.status, refused.codes, refused.states) == (1, [code], {})
    assert output in json.dumps(refused.diagnostics)
    assert other.states == {"ours": "success"}


def test_a_build_runs_again_only_when_its_sources_change(project):
    project.write("dags/handler-host.yaml", "build: echo built >> ../builds")
    project.handlers("@handler\ndef ours(): ...")

    counts = []
    for source in ("one", None, "three"):
        if source:
            project.write("dags/source", source)
        project.json("check")
        counts.append((project.root / "builds").read_text().count("built"))

    assert counts == [1, 1, 2]


@pytest.mark.parametrize("language", ["typescript", "go", "java"])
def test_a_crash_or_a_timeout_costs_only_its_own_process(project, language):
    require(language)
    (project.root / "dags").mkdir()
    (project.root / "dags/host").symlink_to(REPOSITORY / "conformance/hosts" / language)
    project.dag(
        """
        tasks:
          - {id: crash, run: {}}
          - {id: wait, execution_timeout: 1s, run: {}}
          - {id: repeat, needs: [crash, wait], trigger_rule: all_done, run: {text: ü, times: 2}}
        """,
        "conformance",
    )

    result = project.json("run", "conformance")

    assert result.states == {"crash": "failed", "wait": "failed", "repeat": "success"}
    assert "code 3" in result.tasks["crash"]["error"]
    assert "execution_timeout" in result.tasks["wait"]["error"]
    assert result.values["repeat"] == "üü"
