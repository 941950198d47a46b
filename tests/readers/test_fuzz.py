"""Whatever a reader is given, it gives a result or a diagnostic. Set FUZZ_EXAMPLES for a longer search."""

import json
import os
from datetime import timedelta
from itertools import pairwise
from unittest import mock
from urllib.parse import quote

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coordinator.checks.binding import HandlerIndex
from coordinator.checks.checker import Checker
from coordinator.model import payload
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.limits import Limits
from coordinator.model.masking import MaskedLines, Masker
from coordinator.model.yaml_nodes import plain
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.environment import find_connection, masker_for
from coordinator.readers.host_manifest import read_manifest
from coordinator.readers.yaml import airflow_objection, read_documents
from coordinator.readers.yaml_dags.durations import parse_duration
from coordinator.readers.yaml_dags.markers import MARKERS
from coordinator.readers.yaml_dags.options import DAG_OPTIONS, TASK_OPTIONS
from coordinator.render.diagnostics import Renderer
from coordinator.runner.fingerprints import fingerprints

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
CHARACTERS = st.characters(codec="utf-8")


def soup(pieces, most=20):
    """Text made mostly of a format's own pieces, which gets further into its reader than noise does."""
    piece = st.tuples(st.sampled_from([*pieces.split("|"), None]), CHARACTERS).map(lambda pair: pair[0] or pair[1])
    return st.lists(piece, max_size=most).map("".join)


def words(text):
    return st.sampled_from(text.split("|"))


def mapping(keys, items, most=3):
    return st.dictionaries(keys, items, max_size=most).map(lambda d: "{" + ", ".join(map(": ".join, d.items())) + "}")


def tree(leaves, keys):
    """YAML in flow style, which is also JSON if its leaves and keys are."""

    def branches(inner):
        return st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]") | mapping(keys, inner, 2)

    return st.recursive(leaves, branches, max_leaves=5)


def assert_shown(diagnostics):
    renderer = Renderer(Masker())
    for diagnostic in diagnostics:
        assert diagnostic.message
        assert renderer.as_text(diagnostic).encode()


YAML = soup("a|b|1|no|0x|2026-01-01|: |- |? |\n|\n  |\t| |[|]|{|}|, |&a |*a|<<|'|\"|\\|#|>|---\n|! |!!int |=")
LEAVES = words(
    "a|b|a|b|t|~|no|0|1|-1|1.5|.nan|.inf|010|14:45|99999999999999|''|5m|P1M|2026-01-01|0001-01-01T00:00:00+23:00"
    "|'@daily'|'@continuous'|'* * * * *'|'*/0 * * * *'|'H * * * *'|always|!!binary aGk=|\"\\0\"|d.yaml|.."
)
VALUES = tree(LEAVES, words("|".join([*MARKERS, "task", "key", "uses", "with", "a", "1", "~", "<<", "2026-01-01"])))
BODIES = mapping(words("a|b|password|ds|1"), VALUES)
FRAGMENTS = st.lists(
    st.tuples(words("run|run|with|params"), BODIES)
    | st.tuples(words("needs|extends|uses|id") | st.sampled_from(sorted(TASK_OPTIONS)), LEAVES | VALUES),
    max_size=3,
    unique_by=lambda pair: pair[0],
).map(lambda pairs: ", ".join(map(": ".join, pairs)))
JSON = tree(
    words('null|1|1e999|true|""|"a"|"~x"|"\\u0000"|"\\ud800"|"a.LocalDagBundle"|"a.GitDagBundle"'),
    words('"a"|"name"|"classpath"|"kwargs"|"path"|"tracking_ref"|"task_handler_bundle_name"|"port"|"extra"|"password"'),
)


@fuzz
@given(YAML)
def test_yaml_that_is_read_has_the_values_that_airflows_parser_gives(text):
    try:
        documents = read_documents(text, "f", Limits())
    except DiagnosticError as error:
        assert error.diagnostic.location.line >= 1
        return
    if airflow_objection(text, "f") is None:
        theirs = [document for document in yaml.load_all(text, yaml.CSafeLoader) if document is not None]
        assert list(map(plain, documents)) == theirs


@fuzz
@given(
    st.dictionaries(st.sampled_from([*sorted(DAG_OPTIONS), "schedule", "schedule"]), LEAVES | VALUES, max_size=2),
    st.tuples(FRAGMENTS, FRAGMENTS, FRAGMENTS),
)
def test_any_dag_document_is_read_and_checked(read, options, fragments):
    body = "".join(f"{key}: {value}\n" for key, value in options.items())
    file = read(body + "templates: {{a: {{{}}}}}\ntasks: [{{id: a, {}}}, {{id: b, {}}}]".format(*fragments))
    diagnostics = [
        *file.diagnostics,
        *(d for dag in file.dags for d in Checker(HandlerIndex([], {})).check(dag, "b").diagnostics),
    ]

    assert_shown(diagnostics)
    if not any(diagnostic.is_error for diagnostic in diagnostics):
        assert fingerprints(file.dags[0]).keys() == {"a", "b"}


@fuzz
@given(
    st.lists(
        soup('[core]|[sdk]|[DEFAULT]|a| = |:| |\t|#|]|"|%|%(a)s|$|\n', most=6)
        | st.tuples(
            words(
                "[sdk]\ncoordinators = %s|[sdk]\nqueue_to_coordinator =\n %s|[core]\nmax_map_length = %s"
                '|[sdk]\ncoordinators = {"a": {"classpath": "coordinator.airflow.PythonCoordinator", "kwargs": %s,}}'
                '|[dag_processor]\ndag_bundle_config_list = [\n{"name":"a","classpath":"LocalDagBundle","kwargs":%s}]'
                "|[dag_processor]\ndag_bundle_config_list = [%s\n]|[DEFAULT]\ncoordinators = %s\n[sdk]"
            ),
            JSON,
        ).map(lambda pair: pair[0] % pair[1]),
        max_size=4,
    )
)
def test_any_airflow_cfg_is_read(configure, lines):
    try:
        config = configure("\n".join(lines).encode())
    except DiagnosticError as error:
        assert_shown([error.diagnostic])
    else:
        assert_shown(config.warnings)
        assert not any("=" in name or "\0" in name + text for name, text in config.airflow_environment.items())


@fuzz
@given(soup("a|*|**|?|/|!|[|]|-|^|\\|#|(|)|{9}|(?i)|(?P<|.py| |\n"), words("glob|regexp"))
def test_any_ignore_file_is_read(files, text, syntax):
    python = files.write("a/a.py", "")
    files.write(".airflowignore", text.encode())

    contents = scan(files.root, syntax, Limits())

    assert_shown(contents.diagnostics)
    assert contents.python in ([], [python])


@fuzz
@given(mapping(words("command|build|sources|env|isolation|python|1"), VALUES | words("fork|'~x/y'|' '")) | YAML)
def test_any_manifest_is_read(files, text):
    try:
        manifest = read_manifest(files.write("handler-host.yaml", text.encode()), Limits())
    except DiagnosticError as error:
        assert_shown([error.diagnostic])
    else:
        texts = [*manifest.command, *manifest.build, *manifest.env, *manifest.env.values(), manifest.python or ""]
        assert "\0" not in "".join(texts)


@fuzz
@given(soup("db|://|:|@|/|?|=|&|#|%|%2F|%ff|[|]|::1|80|99999|__extra__=|{}|[1]") | JSON)
def test_any_connection_is_read_or_refused_unquoted(text):
    with mock.patch.dict(os.environ, AIRFLOW_CONN_C=text.replace("\0", "")):
        assert masker_for().mask("") == ""
        try:
            connection = find_connection("c")
        except ValueError as error:
            assert str(error).startswith("AIRFLOW_CONN_C is not valid")
        else:
            assert connection is None or json.dumps(connection.extra).startswith("{")


@fuzz
@given(st.text(CHARACTERS, min_size=1))
def test_any_password_survives_a_uri(password):
    with mock.patch.dict(os.environ, AIRFLOW_CONN_C=f"db://ada:{quote(password, safe='')}@host"):
        assert find_connection("c").password == password


@fuzz
@given(soup("P|T|W|D|H|M|S|Y|w|d|h|m|s|0|1|999999999999|.|-", most=8), st.integers(0, 10**9))
def test_any_text_is_a_duration_or_not_and_both_spellings_agree(text, seconds):
    hours, rest = divmod(seconds, 3600)

    assert (parse_duration(text) or timedelta()) >= timedelta()
    assert parse_duration(f"{hours}h{rest}s") == parse_duration(f"PT{hours}H{rest}S") == timedelta(seconds=seconds)


@fuzz
@given(tree(soup('[|]|{|}|"|\\', most=4).map(json.dumps), words('"["|"}"|"\\\\"')), st.integers(1, 3))
def test_the_depth_of_json_is_judged_exactly_without_parsing_it(text, limit):
    def depth(value):
        items = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, str) else 1 + max(map(depth, items), default=0)

    assert bool(payload.over_limit(text.encode(), Limits(max_nesting=limit))) == (depth(json.loads(text)) > limit)


@fuzz
@given(soup("hunter2|hunt|\n|\r|é"), st.lists(st.integers(0, 60)))
def test_a_log_is_masked_alike_wherever_its_chunks_end(text, cuts):
    secrets = Masker()
    secrets.add("hunter2")
    lines, data, cuts = MaskedLines(secrets), f"{text}\n".encode(), [0, *sorted(cuts), None]

    written = b"".join(lines.feed(data[start:end]) for start, end in pairwise(cuts)) + lines.finish()

    assert written == data.replace(b"hunter2", b"***")
