"""The quick answer to an edit, and the whole load that confirms it."""

import json

from coordinator.readers.config.load import load_config
from coordinator.workspace.workspace import Workspace

NOTING = "open('imported', 'a').write(__name__ + ' ')\n"


def write_project(project):
    project.dag("tasks: [{id: a, run: {n: 1}}, {id: b, run: {n: 1}}, {id: c, run: {n: 1}}]")
    project.write("dags/kinds.py", "Kind = int")
    project.handlers(f"{NOTING}import builtins\nbuiltins.shared = int\n@handler\ndef a(n: int): ...", "dags/first.py")
    project.handlers(f"{NOTING}from kinds import Kind\n@handler\ndef b(n: Kind): ...", "dags/second.py")
    project.handlers(f"{NOTING}@handler\ndef c(n: shared): ...", "dags/third.py")


def edit(project, name, old, new):
    project.write(name, (project.root / name).read_text().replace(old, new))


def test_only_the_files_that_an_edit_touches_are_imported_until_it_is_confirmed(project):
    write_project(project)

    def outcome(load):
        imported = project.write("imported", "")
        checked = load()
        found = sorted((each.code.slug, each.task_id) for each in checked.diagnostics)
        return imported.read_text().split(), found, checked.is_provisional

    with Workspace(load_config(directory=project.root, environment={}), follows_edits=True) as workspace:
        assert outcome(workspace.load_quickly) == (["first", "second", "third"], [], False)
        edit(project, "dags/d.yaml", "n: 1", "n: 22")
        assert outcome(workspace.load_quickly) == ([], [], False)

        project.write("dags/kinds.py", "Kind = bool")
        assert outcome(workspace.load_quickly) == (["second"], [("invalid-argument", "b")], True)
        (project.root / "dags/second.py").unlink()
        assert outcome(workspace.load_quickly) == ([], [("unresolved-handler", "b")], True)
        assert outcome(workspace.confirm) == (["first", "third"], [("unresolved-handler", "b")], False)


def test_a_watch_corrects_a_quick_answer_that_a_hidden_dependency_made_wrong(project):
    write_project(project)
    watch = project.start("check", "--watch", "--format", "json")

    def tasks_at_fault():
        return [each["task_id"] for each in json.loads(watch.stdout.readline())["diagnostics"]]

    assert tasks_at_fault() == []
    edit(project, "dags/first.py", "shared = int", "shared = bool")

    assert tasks_at_fault() == ["c"] or tasks_at_fault() == ["c"]
