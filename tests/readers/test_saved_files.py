"""Each file that users write, as editors and Windows save it."""

import pytest

from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.load import load_config
from coordinator.readers.host_manifest import read_manifest
from coordinator.readers.yaml_dags.file import read_dag_file
from tests.project import SCHEMA

HARMLESS = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "blank lines and comments": lambda text: f"\n# naïve\n\n{text}\n\n".encode(),
}
UNREADABLE = ["utf-16", "utf-16-le", "cp1252"]


def dag(path):
    file = read_dag_file(path, Limits())
    return [dag.options["description"] for dag in file.dags], file.diagnostics


def config(path):
    loaded = load_config(path)
    return [source.name for source in loaded.sources], list(loaded.warnings)


def ignored(path):
    for name in ("a.py", "café.py", "z.py"):
        path.with_name(name).touch()
    contents = scan(path.parent, "glob", Limits())
    return sorted({"a.py", "café.py"} - {file.name for file in contents.python}), contents.diagnostics


def manifest(path):
    return list(read_manifest(path, Limits()).command), []


FILES = {
    "d.yaml": (dag, f"{SCHEMA}dag_id: d\ndescription: café\ntasks:\n  - id: t\n", ["café"]),
    "airflow.cfg": (
        config,
        '[dag_processor]\ndag_bundle_config_list = [\n  {"name": "café", "classpath": "a.LocalDagBundle"}\n  ]\n',
        ["café"],
    ),
    ".airflowignore": (ignored, "a.py\ncafé.py\n", ["a.py", "café.py"]),
    "handler-host.yaml": (manifest, "command:\n  - run\n  - café\n", ["run", "café"]),
}


@pytest.mark.parametrize("variant", HARMLESS)
@pytest.mark.parametrize("name", FILES)
def test_a_harmless_variant_reads_as_the_clean_file(files, name, variant):
    reader, text, expected = FILES[name]

    assert reader(files.write(name, HARMLESS[variant](text))) == (expected, [])


@pytest.mark.parametrize("encoding", UNREADABLE)
@pytest.mark.parametrize("name", FILES)
def test_another_encoding_is_refused_by_name(files, name, encoding):
    reader, text, _ = FILES[name]

    try:
        _, (found,) = reader(files.write(name, text.encode(encoding)))
    except DiagnosticError as error:
        found = error.diagnostic

    assert f"`{name}` is not UTF-8" in found.message


def test_handlers_load_however_they_are_saved_and_whatever_the_locale(project):
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    savers = [*HARMLESS.values(), lambda text: f"# coding: cp1252\n{text}".encode("cp1252")]
    source = 'from handler_sdk import task_handler\n@task_handler(dag_id="d")\ndef t%d(word):\n    return word + "é"\n'
    for number, save in enumerate(savers):
        project.write(f"dags/h{number}.py", save(source % number))
    project.write("dags/wide.py", (source % 99).encode("utf-16"))
    project.dag("tasks:\n" + "".join(f"- {{id: t{number}, run: {{word: né}}}}\n" for number in range(len(savers))))

    result, text = project.json("run", "d"), project.text("run", "d")

    assert list(result.values.values()) == ["néé"] * len(savers)
    assert [(d["code"], d["file"]) for d in result.diagnostics] == [("import-failed", "dags/wide.py")]
    assert "UTF-8" in result.diagnostics[0]["message"]
    assert text.status == 0, text.stderr
