import pytest

from tests.project import Project, eventually


@pytest.fixture
def project(tmp_path):
    """Every test that uses it also shows that its commands leave no process behind."""
    made = Project(tmp_path)
    yield made
    made.close()
    try:
        eventually(lambda: not made.processes(), seconds=20)
    except AssertionError:
        pytest.fail(f"processes were left behind: {made.processes()}")
