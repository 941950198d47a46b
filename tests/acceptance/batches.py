"""Lets many cases share one import of Airflow, which takes longer than any of them."""

import json
import re
from collections import Counter

from coordinator import Project
from coordinator.render.run import run_as_json
from tests.acceptance.case import CASES
from tests.project import Result

_DAG_ID = re.compile(r"""(?:DAG\(|\bdag_id=)["'](\w+)["']|@dag\b(?:.|\n)*?\ndef (\w+)|dag_id: (\w+)""")
_RUN_OPTIONS = {"--logical-date": ("logical_date", str), "--conf": ("conf", json.loads)}
_EVERY_DAG = """
import importlib, pathlib

for path in pathlib.Path(__file__).parent.glob("case_*.py"):  # each is an airflow dag file
    globals().update({f"{path.stem} {name}": value for name, value in vars(importlib.import_module(path.stem)).items()})
"""


def is_plain(case):
    return not (case.env or case.before or case.symlinks)


def own_id(case):
    return "case_" + case.name.replace("-", "_")


class Checks:
    """The cases that only check Dags. They share a bundle, in which each has a folder and Dag ids of its own."""

    cases = tuple(
        case for case in CASES if case.name.startswith(("mistake-", "reported-", "sound-")) and is_plain(case)
    )

    def __init__(self, project):
        ids = {c.name: {"".join(i) for text in c.files.values() for i in _DAG_ID.findall(text)} for c in self.cases}
        uses = Counter(dag_id for own in ids.values() for dag_id in own)
        for case in self.cases:
            for file, text in case.files.items():
                for dag_id in (dag_id for dag_id in ids[case.name] if uses[dag_id] > 1):
                    written = rf'(?<="){dag_id}(?=")|(?<=dag_id: ){dag_id}$|\b{dag_id}(?=\()'
                    text = re.sub(written, f"{dag_id}_{own_id(case)}", text, flags=re.MULTILINE)
                project.write(file.replace("dags/", f"dags/{own_id(case)}/"), text.encode())
        self._found = project.json("check", "--bundle", "dags").diagnostics
        assert all((each["file"] or "").startswith("dags/case_") for each in self._found), self._found

    def result_of(self, case):
        own = [each for each in self._found if each["file"].startswith(f"dags/{own_id(case)}/")]
        assert all(each["severity"] == "warning" for each in own), own
        report = json.dumps({"diagnostics": own}).replace(f"{own_id(case)}/", "").replace(f"_{own_id(case)}", "")
        return Result(int(bool(own)), report, "")


class Runs:
    """The cases that run the one Dag of one file. They are all imported by one Dag file, and so by one host."""

    cases = tuple(
        case
        for case in CASES
        if case.name.startswith(("taskflow-", "project-")) and is_plain(case) and list(case.files) == ["dags/demo.py"]
        # These read their own id, or are about how their file is imported.
        if not re.search("dag_id|Variable", case.files["dags/demo.py"])
    )

    def __init__(self, project):
        project.write("dags/.airflowignore", "case_*.py")
        project.write("dags/every_dag.py", _EVERY_DAG)
        for case in self.cases:
            project.write(f"dags/{own_id(case)}.py", re.sub(r"\bdemo\b", own_id(case), case.files["dags/demo.py"]))
        self.api = Project(directory=project.root, home=project.home)

    def result_of(self, case):
        given = zip(case.args[4::2], case.args[5::2], strict=True)
        run = self.api.run(own_id(case), **{_RUN_OPTIONS[name][0]: _RUN_OPTIONS[name][1](text) for name, text in given})
        diagnostics = [
            {key: getattr(each, key) for key in ("severity", "file", "line", "message", "hint", "dag_id", "task_id")}
            | {"code": each.code.slug}
            for each in run.diagnostics
        ]
        return Result(int(run.state != "success"), json.dumps(run_as_json(run) | {"diagnostics": diagnostics}), "")
