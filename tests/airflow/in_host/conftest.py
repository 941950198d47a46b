from textwrap import dedent

import pytest


@pytest.fixture
def pipeline(project):
    """Writes a Python file whose `body` starts on line 3, with all of `airflow.sdk` at hand."""

    def write(body, name="dags/pipeline.py"):
        head = "from datetime import *\nfrom airflow.sdk import *\n"
        return project.write(name, head + dedent(body).lstrip("\n"))

    return write
