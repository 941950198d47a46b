import pytest

from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.host_manifest import read_manifest


@pytest.fixture
def manifest(files):
    return lambda text: read_manifest(files.write("host/handler-host.yaml", text), Limits())


def test_words_are_kept_as_written_and_only_a_single_string_goes_to_the_shell(manifest, files):
    read = manifest("command: [run, 010, no]\nbuild: make && true\nenv: {V: 1.10, ON: off, E: }\nsources: ../lib")

    assert (read.command, read.build) == (("run", "010", "no"), ("sh", "-c", "make && true"))
    assert read.env == {"V": "1.10", "ON": "off", "E": ""}
    assert read.sources == (files.root / "lib",)


def test_an_interpreter_is_a_name_or_a_path_from_the_folder(manifest, files):
    assert manifest("python: python3.12").python == "python3.12"
    assert manifest("python: .venv/bin/python").python == str(files.root / "host/.venv/bin/python")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "one mapping"),
        ("command: a\n---\ncommand: b", "one mapping"),
        ("comand: a", "did you mean `command`?"),
        ("command:", "is empty"),
        ("command: []", "is empty"),
        ("command: [[a]]", "takes text"),
        ('command: "a\\0"', "takes text"),
        ("command: a\npython: b", "not both"),
        ("command: a\nrequirements: b", "not both"),
        ("requirements: absent.txt", "there is no file `absent.txt`"),
        ("requirements: [pandas]", "takes one path"),
        ("pass_env: [AIRFLOW_CONN_*]", "is not one"),
        ("command: a\nisolation: fork", "`spawn`, `shared`"),
        ("isolation: SHARED", "did you mean `shared`?"),
        ("env: [A=1]", "a mapping"),
        ("env: {A=1: 2}", "cannot be the name"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(manifest, text, words):
    with pytest.raises(DiagnosticError) as raised:
        manifest(text)

    found = raised.value.diagnostic
    assert found.code.slug == "invalid-manifest"
    assert words in f"{found.message} {found.hint}"
