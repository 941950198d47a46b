"""The cases in cases/whole_dag/, which all run `check --strict` and all need Airflow.

Importing Airflow takes longer than any of them, so they share one bundle, with a folder and a Dag id for each.
"""

import re
from pathlib import Path

import yaml

from tests.acceptance.test_cases import matches

CASES = {
    path.stem.replace("-", "_"): yaml.safe_load(path.read_bytes())
    for path in Path(__file__).with_name("cases").glob("whole_dag/*.yaml")
}


def test_each_mistake_is_one_warning_and_each_sound_dag_has_none(project):
    for name, case in CASES.items():
        for file, text in case["files"].items():
            own_id = re.sub(r'(?<=DAG\(")d(?=")|(?<=dag_id=")d(?=")|(?<=dag_id: )d$', name, text, flags=re.MULTILINE)
            project.write(file.replace("dags/", f"dags/{name}/"), own_id.encode())

    result = project.json("check", "--strict", "--bundle", "dags")

    assert result.status == 1
    assert {diagnostic["severity"] for diagnostic in result.diagnostics} == {"warning"}
    for name, case in CASES.items():
        own = [d for d in result.diagnostics if d["file"].startswith(f"dags/{name}/")]
        found = [{**d, "file": d["file"].replace(f"{name}/", ""), "dag_id": None} for d in own]
        expected = case["expect"]["diagnostics"]
        assert len(found) == len(expected) and all(map(matches, found, expected)), (name, found)
