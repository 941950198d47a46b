"""A signal ends a command even if it does not wake the main thread."""

import os
import signal
from pathlib import Path

import pytest

from tests.project import eventually

HANG = "import time; open('began', 'w').close(); time.sleep(600)"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["check"], HANG),
        (["run", "d"], f"@handler\ndef t(): {HANG}"),
        (["call", "d", "t"], f"@handler\ndef t(): {HANG}"),
    ],
    ids=["loading", "running", "calling"],
)
def test_a_signal_that_another_thread_takes_ends_the_command(project, arguments, code):
    project.dag("tasks: [{id: t, run: {}}]")
    project.handlers(code)
    project.env["AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT"] = "600"
    process = project.start(*arguments)
    eventually((project.root / "began").exists)
    threads = sorted(int(folder.name) for folder in Path(f"/proc/{process.pid}/task").iterdir())

    # Linux offers a signal first to the thread whose id is named.
    os.kill(next(thread for thread in threads if thread != process.pid), signal.SIGTERM)

    assert eventually(process.poll) == 1
    assert "interrupted" in "".join(process.communicate())
