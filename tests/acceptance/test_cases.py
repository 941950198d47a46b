"""Each file in cases/ is a small project, one command, and the right result.

The `taskflow` results were recorded from `dag.test()` on Airflow 3.3.2, and the `ignore` ones from Airflow's
file finder. The others are model-written from the product's rules. Only the keys under `expect` are compared.
"""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

CASES = sorted(Path(__file__).with_name("cases").glob("*.yaml"))


def exactly(value):
    """As JSON text, so that 1, 1.0 and true all differ."""
    return json.dumps(value, sort_keys=True)


def mentions(text, words):
    return all(str(word).lower() in text.lower() for word in words)


def matches(diagnostic, wanted):
    text = " ".join(diagnostic[key] or "" for key in ("message", "hint", "dag_id", "task_id"))
    is_placed = all(diagnostic[key] == wanted[key] for key in ("severity", "code", "file", "line") if key in wanted)
    return is_placed and mentions(text, wanted.get("mentions", []))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(project, path):
    case = yaml.safe_load(path.read_bytes())
    for name, content in case["files"].items():
        project.write(name, content if isinstance(content, bytes) else content.encode())
    for name, target in case.get("symlinks", {}).items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).symlink_to(target)
    project.env = {name: str(value) for name, value in (project.env | case.get("env", {})).items() if value is not None}
    for step in case.get("before", []):
        if isinstance(step, str):
            subprocess.run(step, shell=True, cwd=project.root, env=project.env, check=True)
        else:
            project.json(*step)

    result, expect = project.json(*case["args"]), case["expect"]

    assert result.status == expect["exit"], result.stderr + result.stdout
    if "state" in expect:
        assert result.report["state"] == expect["state"]
    if "dags" in expect:
        assert sorted(result.report["dags"]) == sorted(expect["dags"])
    if "handlers" in expect:
        assert sorted(f"{h['dag_id']}.{h['task_id']}" for h in result.report["handlers"]) == sorted(expect["handlers"])
    if expect.get("diagnostics") == []:
        assert result.diagnostics == []
    for wanted in expect.get("diagnostics", []):
        assert any(matches(diagnostic, wanted) for diagnostic in result.diagnostics), result.diagnostics
    for name, text in expect.get("files", {}).items():
        file = project.root / name
        assert (file.read_text() if file.exists() else None) == text
    if "tasks" in expect:
        assert result.tasks.keys() == expect["tasks"].keys()
    for name, wanted in expect.get("tasks", {}).items():
        task = result.tasks[name]
        for key in wanted.keys() & {"state", "return_value", "try_number"}:
            assert exactly(task[key]) == exactly(wanted[key]), task
        for key, value in wanted.get("xcom", {}).items():
            assert exactly(task["xcom"].get(key)) == exactly(value), task
        assert mentions(task["error"] or "", wanted.get("error_mentions", [])), task
