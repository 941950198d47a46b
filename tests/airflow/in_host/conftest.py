from textwrap import dedent

import pytest

from tests.toolchains import airflow_is_from

# Airflow 3.0 lists a name in `__all__` that it does not have.
MENDING = "" if airflow_is_from(3, 1) else "; import airflow.sdk as _sdk; _sdk.literal = None"


@pytest.fixture
def pipeline(project):
    """Writes a Python file whose `body` starts on line 3, with all of `airflow.sdk` at hand."""

    def write(body, name="dags/pipeline.py"):
        head = f"from datetime import *{MENDING}\nfrom airflow.sdk import *\n"
        return project.write(name, head + dedent(body).lstrip("\n"))

    return write
