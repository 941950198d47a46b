import os
import shlex
import subprocess
import sys

import click
import pytest
import yaml

from coordinator.cli import group
from tests.project import REPOSITORY

COMMANDS = group.list_commands(click.Context(group))


@pytest.fixture
def project(project):
    project.dag("tasks:\n  - {id: load, run: {regoin: eu}}\n")
    project.handlers("@handler\ndef load(region: str): ...\n")
    project.env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), project.env["PATH"]])  # noqa: PTH120
    project.env.pop("GITHUB_WORKSPACE", None)
    return project


def test_an_annotation_is_one_line_at_the_mistake(project):
    result = project.text("check", "--format", "github")
    assert result.status == 1
    assert result.stdout.splitlines()[0] == (
        "::error file=dags/d.yaml,line=4,col=22,title=unknown-argument::`load` has no parameter `regoin`"
        "%0Adid you mean `region`?%0Ahandler: load(region: str) at dags/handlers.py:3"
    )


def test_an_annotations_path_is_escaped_and_starts_at_the_repositorys_root(project):
    project.env["GITHUB_WORKSPACE"] = str(project.root.parent)
    (project.root / "dags/d.yaml").rename(project.root / "dags/a,b::c%.yaml")
    annotation = project.text("check", "--format", "github").stdout
    assert annotation.startswith(f"::error file={project.root.name}/dags/a%2Cb%3A%3Ac%25.yaml,line=4,")


def test_the_pre_commit_hook_fails_until_the_mistake_is_mended(project):
    hooks = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    [hook] = [hook for hook in hooks if hook["id"] == "coordinator-check"]
    assert not hook["pass_filenames"]

    def status():
        return subprocess.run(shlex.split(hook["entry"]), cwd=project.root, env=project.env).returncode

    assert status() == 1
    project.dag("tasks:\n  - {id: load, run: {region: eu}}\n")
    assert status() == 0


def completed(project, line):
    """What bash offers at the end of the line."""
    words = ["coordinator", *line.split(" ")]
    script = f"""
        eval "$(coordinator completion bash)"
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _coordinator_completion coordinator
        echo "${{COMPREPLY[@]}}"
    """
    return subprocess.check_output(["bash", "-c", script], cwd=project.root, env=project.env, text=True).split()


def test_bash_completes_commands_and_ids_without_running_the_bundles_code(project):
    project.dag("tasks: [{id: lost, run: {}}]", "e")
    run_id = project.json("run", "e").report["run_id"]
    project.write("dags/trap.py", "open('imported', 'w')")
    assert completed(project, "res") == ["resume"]
    assert sorted(completed(project, "run ")) == ["d", "e"]
    assert completed(project, "call d ") == ["load"]
    assert completed(project, "resume ") == ["last", run_id]
    assert completed(project, "logs last l") == ["lost"]
    assert not (project.root / "imported").exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_each_of_its_options_have_help(name):
    command = group.get_command(click.Context(group), name)
    assert command.help
    assert command.short_help
    assert not [option.name for option in command.params if isinstance(option, click.Option) and not option.help]


@pytest.mark.parametrize("name", ["init", "check", "run", "handlers", "call", "runs", "logs", "resume", "completion"])
def test_the_manual_has_each_option(name):
    manual = (REPOSITORY / "docs/reference/commands.md").read_text()
    options = [word for option in group.get_command(click.Context(group), name).params for word in option.opts]
    assert f"coordinator {name}" in manual
    assert not [word for word in options if word.startswith("--") and f"`{word}" not in manual]


@pytest.mark.parametrize(
    "arguments",
    [["run"], ["call", "d", "load", "--args", "[1]"], ["logs", "--try", "0"], ["resume", "\udcff"], ["nope"]],
)
def test_bad_usage_gives_one_json_object(project, arguments):
    result = project.json(*arguments)
    assert (result.status, len(result.diagnostics), result.stdout.count("\n")) == (2, 1, 1)
