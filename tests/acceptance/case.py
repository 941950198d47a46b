"""An acceptance case: a small project, one command, and the right result.

The `taskflow` results were recorded from `dag.test()` on Airflow 3.3.2, and the `ignore` ones from Airflow's file
finder. The others are model-written from the product's rules. A key that is not known here is an error, and so is a
diagnostic that a case does not list.
"""

import json
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import UNSET


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    def given(self, *names):
        return {name: value for name in names if (value := getattr(self, name)) is not UNSET}


class ExpectedDiagnostic(Strict):
    severity: Any = UNSET
    code: Any = UNSET
    file: Any = UNSET
    line: Any = UNSET
    mentions: list = []

    def matches(self, diagnostic):
        text = " ".join(diagnostic[key] or "" for key in ("message", "hint", "dag_id", "task_id"))
        is_placed = self.given("severity", "code", "file", "line").items() <= diagnostic.items()
        return is_placed and mentions(text, self.mentions)


class ExpectedTask(Strict):
    state: Any = UNSET
    return_value: Any = UNSET
    try_number: Any = UNSET
    xcom: dict = {}
    error_mentions: list = []

    def compare(self, task):
        for key, value in self.given("state", "return_value", "try_number").items():
            assert exactly(task[key]) == exactly(value), task
        for key, value in self.xcom.items():
            assert exactly(task["xcom"].get(key)) == exactly(value), task
        assert mentions(task["error"] or "", self.error_mentions), task


class Expected(Strict):
    exit: int | list[int]
    state: str | None = None
    dags: list[str] | None = None
    handlers: list[str] | None = None
    tasks: dict[str, ExpectedTask] | None = None
    diagnostics: list[ExpectedDiagnostic] = []
    files: dict[str, str | None] = {}
    shows: list[str] = []
    hides: list[str] = []

    def compare(self, result, root):
        assert result.status in ([self.exit] if isinstance(self.exit, int) else self.exit), (
            result.stderr + result.stdout
        )
        assert self.state in (None, result.report.get("state"))
        assert self.dags is None or sorted(result.report["dags"]) == sorted(self.dags)
        if self.handlers is not None:
            assert sorted(f"{h['dag_id']}.{h['task_id']}" for h in result.report["handlers"]) == sorted(self.handlers)
        found = result.report.get("diagnostics", [])
        assert [each for each in self.diagnostics if not any(map(each.matches, found))] == [], found
        assert [each for each in found if not any(wanted.matches(each) for wanted in self.diagnostics)] == []
        if self.tasks is not None:
            assert result.tasks.keys() == self.tasks.keys()
            for name, task in self.tasks.items():
                task.compare(result.tasks[name])
        for name, text in self.files.items():
            assert ((root / name).read_text() if (root / name).exists() else None) == text
        shown = result.stdout + result.stderr + "".join(page.read_text() for page in root.glob("*.html"))
        assert [text for text in self.shows if text not in shown] == []
        assert [text for text in self.hides if text in shown] == []


class Case(Strict):
    name: str
    about: str
    files: dict[str, Any]
    args: list
    expect: Expected
    symlinks: dict[str, str] = {}
    env: dict[str, Any] = {}
    before: list[str | list] = []
    """Commands to run first: a list holds our own arguments, and text is for the shell."""


def read_case(path):
    return msgspec.convert(yaml.safe_load(path.read_bytes()) | {"name": path.stem}, Case)


def exactly(value):
    """As JSON text, so that 1, 1.0 and true all differ."""
    return json.dumps(value, sort_keys=True)


def mentions(text, words):
    return all(str(word).lower() in text.lower() for word in words)


CASES = [read_case(path) for path in sorted(Path(__file__).with_name("cases").glob("*.yaml"))]
