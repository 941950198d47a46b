import re

from coordinator.model.codes import Code
from tests.project import REPOSITORY


def test_every_diagnostic_code_is_explained_with_its_severity():
    rows = re.findall(
        r"^\| `([a-z-]+)` \| (\w+) \| \S", (REPOSITORY / "docs/reference/diagnostics.md").read_text(), re.MULTILINE
    )

    assert sorted(rows) == sorted((code.slug, code.severity) for code in Code)
