import importlib.util
import random
import re
import runpy
from pathlib import Path

import pytest

from coordinator.model.limits import Limits
from coordinator.readers.bundles.scan import scan

NAMES = ["a", "b", "ab", "A", "a b", "é", "[a]", "!a"]
PIECES = {
    "glob": [*NAMES, "*", "*", "**", "?", "/", "/", "/", ".py", "[ab]", "[!a]", " ", "#", "\t"],
    "regexp": [*NAMES, ".*", "^", "$", "/", r"\.py", "|", "(", " ", "#", "+"],
}


def found(root, syntax="glob"):
    contents = scan(root, syntax, Limits())
    return [str(path.relative_to(root)) for path in contents.python], [d.code.slug for d in contents.diagnostics]


@pytest.fixture(scope="module")
def airflows_finder():
    """Loaded as a lone file, since importing Airflow would configure this process."""
    package = Path(importlib.util.find_spec("airflow").origin).parent
    return runpy.run_path(str(package / "sdk/_shared/module_loading/file_discovery.py"))["find_path_from_directory"]


def grow(root, pieces, chance):
    folders = [root]
    for _ in range(4):
        folders.append(chance.choice(folders) / chance.choice(NAMES))
        folders[-1].mkdir(parents=True, exist_ok=True)
    for _ in range(10):
        (chance.choice(folders) / f"{chance.choice(NAMES)}.py").touch()
    for folder in chance.sample(folders, 2):
        rules = [chance.choice(["", "", "!"]) + "".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in "123"]
        (folder / ".airflowignore").write_text("\n".join(rules), encoding="utf-8")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("syntax", PIECES)
def test_random_trees_give_the_files_that_airflow_finds(tmp_path, airflows_finder, syntax):
    compared = 0
    for seed in range(200):
        grow(root := tmp_path / str(seed), PIECES[syntax], random.Random(seed))
        ours, codes = found(root, syntax)
        try:
            theirs = [str(Path(path).relative_to(root)) for path in airflows_finder(root, ".airflowignore", syntax)]
        except (ValueError, re.error):
            assert "invalid-ignore-rule" in codes, seed
        else:
            assert sorted(ours) == sorted(theirs), seed
            compared += 1

    assert compared > 100


def test_a_rule_that_stops_airflow_is_left_out_and_the_rest_apply(files):
    files.write(".airflowignore", "!\na.py")
    files.write("a.py", "")
    files.write("b.py", "")

    assert found(files.root) == (["b.py"], ["invalid-ignore-rule"])


def test_a_folder_whose_rules_cannot_be_read_is_not_imported(files):
    files.write("scripts/.airflowignore", "*.py".encode("utf-16"))
    files.write("scripts/drop_tables.py", "")

    assert found(files.root) == ([], ["unreadable-file"])


def test_a_loop_of_links_is_walked_once(files):
    files.write("sub/a.py", "")
    (files.root / "sub/up").symlink_to("..")
    (files.root / "itself").symlink_to("itself")

    assert found(files.root) == (["sub/a.py"], ["skipped-folder"])


def test_what_tools_leave_in_a_bundle_is_never_read(files):
    for name in ["._a.py", "node_modules/a.py", ".git/a.py", "env/pyvenv.cfg", "env/a.py", "a.py"]:
        files.write(name, "")

    assert found(files.root) == (["a.py"], [])
