"""When a host is built, and when its build is given up."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from coordinator.hosts.builds import folder
from coordinator.model.diagnostics import DiagnosticError
from tests.project import SCHEMA, eventually

COPY = {"handler-host.yaml": "build: echo >> $RAN; cp main.src made", "main.src": "1", ".gitignore": "local.*"}
HANG = "build: echo $$ > ../pid; test ! -s main.src || exec sleep 600"


def test_only_an_edit_that_can_change_the_result_builds_again(clone):
    assert clone.write(COPY).build() == 1
    harmless = ["README.md", "docs/design.md", ".github/workflows/ci.yml", ".main.src.swp", "handler-contract.json"]
    assert clone.write(dict.fromkeys(harmless, "text") | {"d.yaml": SCHEMA, "main.src": "1"}).build() == 0
    for name in ("main.src", "prompt.md", ".npmrc", ".sdk/task.go", "local.go", "made"):
        assert (name, clone.write({name: "edited"}).build(), clone.build()) == (name, 1, 0)


def test_a_deleted_output_is_built_again_and_a_moved_folder_is_not(clone):
    clone.write(COPY).build()
    (clone.folder / "made").unlink()
    assert clone.build() == 1
    clone.folder = clone.folder.rename(clone.root / "moved")
    assert clone.build() == 0


def test_an_edit_that_keeps_size_and_time_reaches_a_tool_that_goes_by_time(clone):
    clone.write(COPY | {"handler-host.yaml": "build: test made -nt main.src || cp main.src made"})
    for text in "12":
        clone.write({"main.src": text})
        os.utime(clone.folder / "main.src", (1e9, 1e9))
        clone.build()
        assert (clone.folder / "made").read_text() == text


def test_a_source_that_changes_during_every_build_is_never_taken_as_built(clone):
    clone.write(COPY | {"handler-host.yaml": "build: echo >> $RAN; echo >> main.src"})
    assert [clone.build(), clone.build()] == [2, 2]


def test_a_build_past_its_time_limit_is_killed(clone):
    clone.write({"handler-host.yaml": HANG, "main.src": "hang"})
    with pytest.raises(DiagnosticError, match=r"ran past `\[coordinator\] build_timeout` \(1 s\)"):
        clone.build(build_timeout=1)
    assert not psutil.pid_exists(int((clone.root / "pid").read_text()))


def test_a_build_and_the_wait_for_it_can_be_cancelled_and_an_edit_ends_one_that_hangs(clone, monkeypatch):
    monkeypatch.setattr(folder, "_SECONDS_BETWEEN_LOOKS", 0.1)
    clone.write({"handler-host.yaml": HANG, "main.src": "hang"})
    with pytest.raises(DiagnosticError, match="cancelled"):
        clone.build(is_wanted=lambda: not (clone.root / "pid").exists())
    (clone.root / "pid").unlink()
    with ThreadPoolExecutor() as threads:
        hanging = threads.submit(clone.build, build_timeout=60)
        eventually((clone.root / "pid").exists)
        until = time.monotonic() + 0.3
        with pytest.raises(DiagnosticError, match="cancelled"):
            clone.build(is_wanted=lambda: time.monotonic() < until)
        clone.write({"main.src": ""})
        hanging.result()
