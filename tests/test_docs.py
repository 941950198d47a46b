import re
import subprocess

import pytest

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


def test_the_readme_shows_the_diagnostic_that_its_mistake_gives(project):
    for name in ("sales.yaml", "handlers.py"):
        text = (REPOSITORY / "bundles/sales" / name).read_text()
        project.write(f"bundles/sales/{name}", text.replace("region: north", "regoin: north"))

    result = project.text("check", "--bundle", "bundles/sales")

    shown = re.search(r"^error\[.*?(?=```)", (REPOSITORY / "README.md").read_text(), re.MULTILINE | re.DOTALL)[0]
    assert shown in result.stdout + result.stderr
