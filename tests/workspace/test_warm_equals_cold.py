"""After any edits, a project that has been loaded before gives the answers of one that has not.

`EXTRA_SEED` chooses other edits.
"""

import json
import os
import random

import pytest

from coordinator import CoordinatorError, Project
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import load_config
from coordinator.runner.results import presented
from coordinator.workspace.workspace import Workspace
from tests.project import SCHEMA
from tests.workspace.test_watch import Watcher

KINDS = ("int", "str")
SOURCES = (
    "from kinds import Kind",
    "from kit.inner import Kind",
    "import importlib; Kind = importlib.import_module('kin' + 'ds').Kind",
    "Kind = eval(open('data/kind.txt').read())",
    "Kind = eval(os.environ.get('KIND', 'int'))",
    "import glob; Kind = (int, str)[len(glob.glob('data/*.flag')) % 2]",
    "import kinds; Kind = kinds.Kind; kinds.Kind = bool",
    "from kinds import cached; Kind = cached()",
    "import absent",
)
REGISTRATIONS = ("task_handler", "task_handler('d')", "step")
DAG_FILE = """
from airflow.sdk import DAG, Variable
from airflow.providers.standard.operators.bash import BashOperator
from kinds import Kind

with DAG({dag_id}, params={{Kind.__name__: 1}}):
    BashOperator(task_id="t", bash_command="script.sh")
"""


class Editor:
    """Makes random edits, most of which keep a file's size and time."""

    def __init__(self, project, seed, with_airflow):
        self.root, self.random = project.root, random.Random(seed)
        self.edits = [self.handler, self.handler, self.helper, self.data, self.variable, self.flag, self.rename]
        self.edits += [self.remove, self.ignore, self.stubs, *[self.template, self.python_dag] * 2 * with_airflow]
        self.write("dags/wrapping.py", "from handler_sdk import task_handler\ndef step(f): return task_handler('d')(f)")
        self.write("dags/kit/inner.py", "from kinds import Kind")
        for edit in (self.helper, self.data, self.stubs, *[self.template, self.python_dag] * with_airflow):
            edit()
        for name in "ab":
            self.handler(name, name, self.random.choice(SOURCES[:-1]))

    def edit(self):
        for edit in self.random.choices(self.edits, k=self.random.randint(1, 2)):
            edit()

    def write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (draft := self.root / "draft").write_text(text)
        os.utime(draft, (1e9, 1e9))
        draft.replace(path)

    def handler(self, file=None, name=None, source=None):
        pick = self.random.choice
        registration = pick(REGISTRATIONS)
        imports = "from wrapping import step" if registration == "step" else "from handler_sdk import task_handler"
        file = file or pick("abc")
        body = f"def {name or pick('ab')}(n: Kind | float): return [{file!r}, Kind.__name__]"
        second = f"\n@{registration}\ndef strict_{file}(n: Kind): ..."
        source = source or pick(SOURCES)
        self.write(f"dags/{file}.py", f"import os\n{imports}\n{source}\n@{registration}\n{body}{second}")

    def helper(self):
        cached = "import functools\n@functools.cache\ndef cached(): return eval(open('data/kind.txt').read())"
        self.write("dags/kinds.py", f"Kind = {self.random.choice(KINDS)}\n{cached}")

    def data(self):
        self.write("data/kind.txt", self.random.choice(KINDS))

    def variable(self):
        self.write(".env", f"KIND={self.random.choice(KINDS)}\nAIRFLOW_VAR_NAME={self.random.choice('pq')}")

    def flag(self):
        self.write(f"data/{self.random.randrange(1000)}.flag", "")

    def rename(self):
        old, new = (self.root / f"dags/{name}.py" for name in self.random.sample("abc", 2))
        if old.exists():
            old.replace(new)

    def remove(self):
        (self.root / f"dags/{self.random.choice('cpq')}.py").unlink(missing_ok=True)

    def ignore(self):
        self.write("dags/.airflowignore", self.random.choice(["c.py", "wrapping.py", "nothing"]))

    def stubs(self):
        tasks = [{"id": name, "run": {"n": 2}} for name in self.random.sample("ab", self.random.randint(1, 2))]
        strict = [{"id": f"strict_{name}", "run": {"n": 2}} for name in "abc"]
        self.write("dags/d.yaml", f"{SCHEMA}dag_id: d\ntasks: {json.dumps(tasks)}")
        self.write("dags/e.yaml", f"{SCHEMA}dag_id: e\ntasks: {json.dumps(strict)}")

    def template(self):
        self.write("dags/script.sh", f"echo {{{{ params.{self.random.choice(KINDS)} }}}}")

    def python_dag(self):
        dag_id = self.random.choice(["'p'", "'q'", "Variable.get('name', 'p')"])
        self.write(f"dags/{self.random.choice('pq')}.py", DAG_FILE.format(dag_id=dag_id))


def findings(diagnostics):
    return sorted((each.code.slug, each.file or "", each.line or 0, each.message) for each in diagnostics)


def outcome(api):
    try:
        run = api.run("d")
    except CoordinatorError as error:
        return findings(error.diagnostics)
    return sorted((task.task_id, task.state, task.return_value) for task in run.tasks)


def without_records(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("AIRFLOW__COORDINATOR__CACHE", "False")
        return Project(directory=project.root, home=project.root / ".cold")


@pytest.mark.parametrize(("seed", "rounds", "with_airflow"), [(1, 10, False), (3, 2, True)])
def test_check_run_watch_and_the_editor(project, monkeypatch, seed, rounds, with_airflow):
    seed += int(os.environ.get("EXTRA_SEED", 0))
    editor = Editor(project, seed, with_airflow)
    watcher = Watcher(project, "check")

    def watched():
        found = watcher.next()["diagnostics"]
        return sorted((each["code"], each["file"] or "", each["line"] or 0, each["message"]) for each in found)

    shown, workspace = watched(), None
    with Project(directory=project.root, home=project.home) as warm:
        for _ in range(rounds):
            editor.edit()
            with without_records(project, monkeypatch) as cold:
                ran, expected = outcome(cold), findings(cold.check())
            with Project(directory=project.root, home=project.home) as next_command:
                assert findings(next_command.check()) == expected
            assert outcome(warm) == ran
            assert findings(warm.check()) == expected
            config = load_config(directory=project.root, home=project.home)
            if workspace is None or workspace.config != config:
                workspace and workspace.close()
                workspace = Workspace(config, follows_edits=True)
            in_editor = workspace.load_for_editing().diagnostics
            assert findings(presented(in_editor, masker_for({}), project.root)) == expected
            while shown != expected:
                shown = watched()
    workspace.close()
