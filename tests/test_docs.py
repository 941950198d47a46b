import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from coordinator.cli import group
from tests.project import REPOSITORY

PAGES = subprocess.check_output(["git", "ls-files", "*.md"], cwd=REPOSITORY, text=True).split()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings_that_exist(page):
    path = REPOSITORY / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readmes_example_gives_its_diagnostic_and_then_its_result(project):
    page = (REPOSITORY / "README.md").read_text()
    files = re.findall(r"`(dags/\w+\.py)`:\n\n```python\n(.*?)```", page, re.DOTALL)
    for name, text in files:
        project.write(name, text)
    assert re.search(r"^error\[.*?(?=```)", page, re.MULTILINE | re.DOTALL)[0] in project.text("check").stdout

    for name, text in files:
        project.write(name, text.replace("regoin", "region"))
    assert f'`"{project.json("run", "sales").values["total"]}"`' in page


def test_the_tutorial_does_what_it_says(project):
    """A block is saved under the file name that was last mentioned. In a command's output, `...` is anything."""
    env = project.env | {"PATH": f"{Path(sys.executable).parent}:{project.env['PATH']}"}
    env |= {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    page, commands = (REPOSITORY / "docs/tutorial.md").read_text(), 0
    for prose, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
        files = re.findall(r"`([\w/]+\.(?:py|yaml))`", prose)
        if language in ("python", "yaml"):
            project.write(files[-1], block)
        elif language == "diff":
            old, new = (line[1:] for line in block.splitlines())
            text = (project.root / files[-1]).read_text()
            assert old in text
            project.write(files[-1], text.replace(old, new))
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            printed = subprocess.run(command, shell=True, cwd=project.root, env=env, **output).stdout
            pattern = ".*".join(map(re.escape, re.split(r"\s*\.\.\.\s*", shown.strip())))
            assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{command}\n{printed}"
            commands += 1
    assert commands == page.count("\n$ ")


def test_every_command_and_option_is_in_the_reference():
    page = (REPOSITORY / "docs/reference/commands.md").read_text()
    context = click.Context(group)
    _, common, *sections = page.split("\n## ")
    for name in group.list_commands(context):
        [section] = [section for section in sections if section.startswith(f"{name}\n")]
        documented = set(re.findall(r"(?<![\w-])--?[\w-]+", common + section))
        # A section may say that its command takes the options of another.
        for other in re.findall(r"\]\(#(\w+)\)", section):
            documented.update(re.findall(r"--[\w-]+", "".join(s for s in sections if s.startswith(f"{other}\n"))))
        options = (each for each in group.get_command(context, name).params if isinstance(each, click.Option))
        assert [o.opts[0] for o in options if not o.hidden and documented.isdisjoint(o.opts)] == [], name
