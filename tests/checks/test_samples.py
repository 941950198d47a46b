"""Checks the bundle in samples/ once. A line that ends in `<- code text` must get that code, at that text.

Every other line must get nothing: those are the look-alikes, each a kind of false alarm that was seen or foreseen.
"""

import re
import shutil
from pathlib import Path

from tests.project import Project

SAMPLES = Path(__file__).with_name("samples")
MARK = re.compile(r"(?:#|--) <- (?P<codes>[a-z-]+(?:, [a-z-]+)*) ?(?P<text>.*)")


def test_each_mistake_is_found_at_its_place_and_each_look_alike_is_left_alone(project: Project):
    shutil.copytree(SAMPLES, project.root / "dags", ignore=shutil.ignore_patterns("__pycache__"))
    files = [path for path in (project.root / "dags").rglob("*") if path.is_file()]
    lines = {
        (str(path.relative_to(project.root)), number): line
        for path in files
        for number, line in enumerate(path.read_text().splitlines(), 1)
    }
    marks = {place: mark for place, line in lines.items() if (mark := MARK.search(line))}

    result = project.json("check")

    found = {(d["file"], d["line"], d["code"]): d for d in result.diagnostics}
    expected = {(*place, code) for place, mark in marks.items() for code in mark["codes"].split(", ")}
    assert [found[key] for key in found.keys() - expected] == []
    assert sorted(expected - found.keys()) == []
    for (file, line, _), diagnostic in found.items():
        assert lines[file, line][(diagnostic["column"] or 1) - 1 :].startswith(marks[file, line]["text"]), diagnostic
    assert result.status == 0
