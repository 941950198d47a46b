import json

import pytest

from coordinator.model.connection import Connection
from coordinator.model.contract import Route
from coordinator.model.diagnostics import DiagnosticError
from coordinator.readers.config.environment import find_connection

LOCAL = "airflow.dag_processing.bundles.local.LocalDagBundle"
OURS = "coordinator.airflow.PythonCoordinator"


def bundles(*entries):
    return f"[dag_processor]\ndag_bundle_config_list = {json.dumps(entries)}\n"


def coordinator(**entry):
    return f"[sdk]\ncoordinators = {json.dumps({'c': {'classpath': OURS, **entry}})}\n"


def test_the_environment_overrides_the_file_and_values_are_expanded(configure, files, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__MAX_MAP_LENGTH", "7")
    monkeypatch.setenv("TEAM", "sales")

    config = configure("""
        [core]
        max_map_length = 5
        dagbag_import_timeout = -1
        dags_folder = $TEAM/100%%
        [coordinator]
        max_nesting = 9
    """)

    assert (config.limits.max_map_length, config.limits.dagbag_import_timeout, config.limits.max_nesting) == (7, 0, 9)
    assert [source.origin for source in config.sources] == [files.root / "sales/100%"]


def test_a_queue_is_routed_to_a_bundle_or_left_to_another_coordinator(configure):
    entries = {"c": {"classpath": OURS, "kwargs": {"task_handler_bundle_name": "b"}}, "j": {"classpath": "x.Java"}}

    config = configure(
        bundles({"name": "b", "classpath": LOCAL})
        + f'[sdk]\ncoordinators = {json.dumps(entries)}\nqueue_to_coordinator = {{"main": "c", "jvm": "j"}}\n'
        + "[operators]\ndefault_queue = main"
    )

    assert config.routes == {"main": Route("b"), "jvm": Route(foreign_classpath="x.Java"), None: Route("b")}


def test_pasted_json_is_accepted_with_a_warning_at_each_line(configure):
    config = configure(
        f'[dag_processor]\ndag_bundle_config_list = [\n  {{"name": "a,]", "classpath": "{LOCAL}"}},\n]\n'
    )

    assert [source.name for source in config.sources] == ["a,]"]
    assert sorted((d.location.line, d.code.slug) for d in config.warnings) == [
        (3, "lenient-config"),
        (4, "lenient-config"),
    ]


def test_a_setting_that_is_misspelt_or_in_the_wrong_section_is_pointed_out(configure):
    config = configure("[core]\nparallelism = 4\nmax_map_lenght = 4\nmax_nesting = 4")

    assert [d.hint for d in config.warnings] == [
        "did you mean `[core] max_map_length`?",
        "did you mean `[coordinator] max_nesting`?",
    ]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a = 1", 1, "before any"),
        ("[core]\nnonsense", 2, "neither"),
        ("[core]\na = 1\nA = 2", 3, "set twice"),
        ("[core]\n[core]", 2, "appears twice"),
        ("[core]\ndags_folder = 100%", 2, "`%%`"),
        ("[core]\nmax_map_length = 0", 2, "from 1"),
        ("[core]\nmax_map_length = 9  # enough", 2, "a line of its own"),
        ("[core]\ndagbag_import_timeout = nan", 2, "seconds"),
        ('[core]\ndag_ignore_file_syntax = "glob"', 2, "leave out the quotes"),
        ("[core]\ndag_ignore_file_syntax = regex", 2, "did you mean `regexp`?"),
        ("[sdk]\ncoordinators = []", 2, "JSON object"),
        ("[sdk]\ncoordinators =\n  {\n  # why\n  'a': 1\n  }", 5, "double quotes"),
        ('[sdk]\ncoordinators = {"a":\xa0{}}', 2, "no-break space"),
        ('[sdk]\nqueue_to_coordinator = {"q": "c"}', 2, "not in `[sdk] coordinators`"),
        (coordinator(kwargs={"task_handler_bundle_name": "dags-foldr"}), 2, "did you mean `dags-folder`?"),
        (coordinator(kwargs={"task_handler_bundle": "b"}), 2, "`task_handler_bundle_name`"),
        (coordinator(task_handler_bundle_name="b"), 2, "under `kwargs`"),
        (bundles({"name": "b"}), 2, "needs a `classpath`"),
        (bundles(*[{"name": "b", "classpath": LOCAL}] * 2), 2, "two bundles"),
        (bundles({"name": "b", "classpath": LOCAL, "path": "x"}), 2, "under `kwargs`"),
        (bundles({"name": "b", "classpath": LOCAL, "kwargs": {"path": 1}}), 2, "needs text"),
    ],
)
def test_a_bad_setting_is_refused_at_its_line_with_its_cause(configure, text, line, words):
    with pytest.raises(DiagnosticError) as raised:
        configure(text)

    found = raised.value.diagnostic
    assert found.location.line == line
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://ada:p%40ss%2F@db.example:5432/shop?sslmode=require",
        "postgres://ada:p%40ss%2F@db.example:5432/shop?__extra__=%7B%22sslmode%22%3A%22require%22%7D",
        '{"conn_type": "postgres", "login": "ada", "password": "p@ss/", "host": "db.example", "port": "5432",'
        ' "schema": "shop", "extra": "{\\"sslmode\\": \\"require\\"}"}',
    ],
)
def test_a_connection_is_a_uri_or_json(monkeypatch, text):
    monkeypatch.setenv("AIRFLOW_CONN_DB", text)

    expected = Connection("db", "postgres", "db.example", "shop", "ada", "p@ss/", 5432, {"sslmode": "require"})
    assert find_connection("db") == expected


def test_a_host_can_have_a_scheme_of_its_own(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_API", "http://https://api.example:8443")

    assert (find_connection("api").host, find_connection("api").port) == ("https://api.example", 8443)


@pytest.mark.parametrize(
    "text", ["hunter2", "db://a:hunter2/x@h", '{"password": "hunter2"', '{"port": "hunter2"}', '{"port": 1e999}']
)
def test_a_malformed_connection_is_named_and_never_quoted(monkeypatch, text):
    monkeypatch.setenv("AIRFLOW_CONN_DB", text)

    with pytest.raises(ValueError, match="AIRFLOW_CONN_DB is not valid") as raised:
        find_connection("db")

    assert "hunter2" not in str(raised.value)
