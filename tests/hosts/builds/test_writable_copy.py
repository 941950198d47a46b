"""Hosts in a bundle that is mounted read-only."""

import os
import subprocess
from pathlib import Path

import pytest

from coordinator.hosts.local.build import ready_to_start
from coordinator.hosts.local.spec import HostOptions
from coordinator.model.diagnostics import DiagnosticError

HOST = {
    "host/handler-host.yaml": "command: [./start]\nbuild: [sh, build.sh]\nsources: ../shared",
    "host/build.sh": "echo >> $RAN; cat main.src ../shared/* > made",
    "host/start": "#!/bin/sh\ncat made",
    "host/main.src": "one ",
    "shared/library.src": "shared",
}


@pytest.fixture
def node(clone, monkeypatch):
    """A second copy of a published host. A mode would not stop root from writing, so `os.access` is made to deny it."""
    clone.write(HOST)
    (clone.folder / "host/start").chmod(0o555)
    node = clone.copy("node")
    clone.folder, node.folder = clone.folder / "host", node.folder / "host"
    clone.publish()
    (clone.root / "ran").write_text("")
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: access(path, mode) and (Path(path), mode) != (node.folder, os.W_OK)
    )
    return node


def output(node, announce=print):
    job = node.job()
    spec = HostOptions(env=job.env, builds=job.settings).command_host(job.manifest)
    started = ready_to_start(spec, job.limits, announce, job.is_wanted)
    return subprocess.check_output(started.command, cwd=started.directory, text=True)


def test_its_build_is_fetched_into_a_copy_which_follows_edits(node):
    assert [output(node), output(node), (node.root / "ran").read_text()] == ["one shared", "one shared", ""]
    assert output(node.write({"../shared/library.src": "edited"})) == "one edited"
    assert {f"host/{path.name}" for path in node.folder.iterdir()} < HOST.keys()


def test_an_edit_during_a_build_is_not_missed(node):
    assert output(node, announce=lambda _: node.write({"main.src": "two "})) == "two shared"


def test_with_nowhere_to_copy_it_the_error_names_the_setting(node):
    (node.root / "environments").touch()
    with pytest.raises(DiagnosticError, match="is read-only, and cannot be copied") as raised:
        output(node)
    assert "environments_folder" in raised.value.diagnostic.hint
