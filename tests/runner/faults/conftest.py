import tempfile
from collections import Counter

import pytest

from tests.runner.faults.witness import Witness


@pytest.fixture
def project(project):
    """Its hosts' sockets get a folder of their own, short enough for the coordinator to accept."""
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        project.env["TMPDIR"] = sockets
        yield project


@pytest.fixture
def witness(project):
    return Witness(project)


def pytest_terminal_summary(terminalreporter):
    """The figures of docs/recovery.md."""
    reports = terminalreporter.getreports("passed")
    figures = Counter(value for report in reports for name, value in report.user_properties if name == "fault")
    if figures:
        terminalreporter.section("faults")
    for what, number in sorted(figures.items()):
        terminalreporter.line(f"{number:5}  {what}")
