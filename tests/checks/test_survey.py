"""The mistakes in survey.md give the codes that it says, and their remedies give nothing."""

import re
from collections import defaultdict
from pathlib import Path

from tests.project import REPOSITORY

IMPORTS = """\
from datetime import datetime, timedelta
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, BaseOperator, TaskGroup, Variable, task
START = datetime(2024, 1, 1)
"""
ENTRY = re.compile(r"^### (?P<source>.+): (?P<code>\S+)\n\n.+\n\n```diff\n(?P<diff>(?s:.+?))```", re.MULTILINE)
SURVEY = Path(__file__).with_name("survey.md").read_text()


def test_each_mistake_is_found_or_missed_as_the_survey_says_and_no_remedy_raises_an_alarm(project):
    expected = {}
    for number, entry in enumerate(ENTRY.finditer(SURVEY)):
        for name, left_out in ((f"mistaken_{number}", "+"), (f"mended_{number}", "-")):
            text = "".join(f"{line[1:]}\n" for line in entry["diff"].splitlines() if not line.startswith(left_out))
            project.write(f"dags/{name}.py", (IMPORTS + text.replace('"sales', f'"{name}')).encode())
        if entry["code"] != "missed":
            expected[f"mistaken_{number}"] = {entry["code"]}

    found = defaultdict(set)
    for diagnostic in project.json("check").diagnostics:
        found[Path(diagnostic["file"]).stem].add(diagnostic["code"])

    assert found == expected


def test_the_manual_gives_the_surveys_figures():
    manual = (REPOSITORY / "docs/guides/checks.md").read_text()
    for sample in SURVEY.split("\n## ")[1:]:
        codes = [entry["code"] for entry in ENTRY.finditer(sample)]
        assert len(codes) == sample.count("\n### ")
        assert f"| {len(codes) - codes.count('missed')} of {len(codes)} |" in manual
