"""Where a project's configuration, `.env` and folders are looked for."""

import json
from pathlib import Path

import pytest

from coordinator.model.diagnostics import DiagnosticError
from coordinator.readers.config.environment import find_connection, find_variable
from coordinator.readers.config.load import load_config
from tests.project import SCHEMA

LOCAL = "airflow.dag_processing.bundles.local.LocalDagBundle"


@pytest.fixture
def load(files):
    (files.root / "dags").mkdir()
    return lambda *folders, **environment: load_config(
        None, list(map(Path, folders)), directory=files.root, environment=environment
    )


def origins(config):
    return {source.name: source.origin for source in config.sources}


def test_dotenv_is_read_as_people_save_it_and_the_real_environment_wins(files, load):
    lines = ["export A=file", 'B="${A} two" # note', "", "not a password line", "AIRFLOW__CORE__MAX_MAP_LENGTH=7"]
    files.write(".env", "\r\n".join(lines).encode("utf-8-sig"))
    files.write("airflow.cfg", "[core]\nowner = $B")

    config = load(A="real")

    assert config.environment == {"A": "real", "B": "real two", "AIRFLOW__CORE__MAX_MAP_LENGTH": "7"}
    assert config.limits.max_map_length == 7
    assert config.airflow_environment == {"AIRFLOW__CORE__OWNER": "real two"}
    [warning] = config.warnings
    assert "line 4" in warning.message
    assert warning.line is None
    assert load(AIRFLOW__COORDINATOR__LOAD_DOTENV="False").dotenv == {}


def test_dotenv_keeps_single_quotes_literal_and_names_the_lines_that_compose_reads_otherwise(files, load):
    agreed = {
        r"'a${A}$A$$\n\\ it\'s' # note": r"a${A}$A$$\n\\ it's",
        "'two\n${A}'": "two\n${A}",
        '"${A} ${MISSING:-x} ${EMPTY:-}"': "a x ",
        "it's ${A}, 5$ or $5": "it's a, 5$ or $5",
    }
    disputed = ["$A", '"pa$$word"', "${A-x}", "${A:?}", "${A:+x}", r'"\${A}"', "${EMPTY:-x}", "${B:-${A}}", "${A"]
    lines = [f"V{number}={text}" for number, text in enumerate([*disputed, *agreed])]
    files.write(".env", "\n".join([*lines, "A=$OVERRIDDEN"]))

    config = load(A="a", EMPTY="")

    assert list(config.dotenv.values())[len(disputed) :] == list(agreed.values())
    assert [int(warning.message.split()[1]) for warning in config.warnings] == list(range(1, len(disputed) + 1))
    assert not any("word" in str(warning) for warning in config.warnings)


def test_a_setting_of_airflows_that_is_spelt_like_one_of_ours_is_left_alone(files, load):
    files.write("airflow.cfg", "[kerberos]\nccache = /tmp/c\n[coordinator]\ncachee = False")
    assert [warning.message for warning in load().warnings] == ["`[coordinator] cachee` has no effect"]


def test_a_named_env_file_replaces_dotenv_and_must_exist(files, load):
    files.write(".env", "A=default\nB=default")
    files.write("staging.env", "A=staging")
    assert load(AIRFLOW__COORDINATOR__ENV_FILE="staging.env").dotenv == {"A": "staging"}
    with pytest.raises(DiagnosticError, match=r"stagin\.env`, which is not a file"):
        load(AIRFLOW__COORDINATOR__ENV_FILE="stagin.env")


def test_exported_variables_and_connections_are_read_as_airflow_would_import_them(files, load):
    exported = {"text": "it's $A", "list": ["a"], "number": 1, "noted": {"value": {"a": 1}, "description": "x"}}
    files.write("v.json", json.dumps(exported | {"other": {"value": 1}, "set": "exported"}).encode("utf-8-sig"))
    files.write("c.json", '{"shop": {"conn_type": "http", "port": null, "extra": "{\\"a\\": 1}"}, "uri": "http://b"}')
    files.write(".env", "AIRFLOW__COORDINATOR__VARIABLES_FILE=v.json\nAIRFLOW_VAR_SET=dotenv")

    environment = load(AIRFLOW__COORDINATOR__CONNECTIONS_FILE="c.json").environment

    found = [find_variable(key, environment) for key in (*exported, "other", "set")]
    assert found == ["it's $A", '["a"]', "1", '{"a": 1}', '{"value": 1}', "dotenv"]
    assert (find_connection("shop", environment).extra, find_connection("uri", environment).host) == ({"a": 1}, "b")
    wrong = {"[]": "JSON object", '{"a": secret}': "line 1", '{"a": 1, "A": 2}': "spellings", '{"a=b": 1}': "`a=b`"}
    for text, cause in (wrong | {json.dumps({"a": "x" * 2**17}): "128 KiB"}).items():
        files.write("v.json", text)
        with pytest.raises(DiagnosticError, match=cause):
            load()


def test_a_resume_reads_the_env_file_that_its_run_began_with(project):
    project.write("dags/d.yaml", SCHEMA + "dag_id: d\ntasks: [{id: where, run: {}}]")
    project.write(
        "dags/h.py",
        """
        import os
        from handler_sdk import task_handler

        @task_handler
        def where():
            assert os.path.exists("mended")
            return os.environ["STAGE"]
        """,
    )
    project.write(".env", "STAGE=production")
    project.write("test.env", "STAGE=test")
    assert project.json("run", "d", "--env-file", "test.env").report["state"] == "failed"
    project.write("mended", "")
    assert project.json("resume").values == {"where": "test"}


def test_the_file_in_airflow_home_is_used_unless_it_leads_away_from_the_dags_here(files, load):
    home = files.root.parent / f"{files.root.name}-home"
    (home / "dags").mkdir(parents=True)
    (home / "airflow.cfg").write_text("[core]\ndefault_task_retries = 2")
    assert load(AIRFLOW_HOME=str(home)).task_defaults == {"retries": 2}

    (home / "airflow.cfg").write_text(f"[core]\ndags_folder = {home}/dags")
    assert origins(load(AIRFLOW_HOME=str(home))) == {"dags-folder": files.root / "dags"}

    (files.root / "dags").rmdir()
    assert origins(load(AIRFLOW_HOME=str(home))) == {"dags-folder": home / "dags"}


def test_paths_of_the_projects_container_mean_the_same_folders_here(files, load, monkeypatch):
    # The real ones may exist where this test runs.
    monkeypatch.setattr("coordinator.readers.config.layout._CONTAINER_HOMES", ["/opt/absent"])
    files.write("plugins/p.py", "")
    files.write("config/airflow.cfg", "[core]\ndags_folder = /opt/absent/dags\nplugins_folder = /opt/absent/plugins")
    files.write(".env", "AIRFLOW_HOME=/opt/absent")

    config = load()

    assert origins(config) == {"dags-folder": files.root / "dags"}
    assert config.layout.airflow_home == files.root
    assert config.layout.airflow_folders == (files.root / "config", files.root / "plugins")


def test_a_plugins_folder_counts_only_in_an_airflow_project(files, load):
    files.write("plugins/unrelated.py", "")
    files.write("inner/plugins/p.py", "")
    (files.root / "dags").rename(files.root / "inner/dags")

    assert load("inner").layout.airflow_folders == ()
    assert load("inner/dags").layout.airflow_folders == (files.root / "inner/plugins",)


def test_a_named_folder_replaces_that_bundle_and_a_misspelt_name_is_refused(files, load):
    entries = [{"name": name, "classpath": LOCAL, "kwargs": {"path": name}} for name in ("dags", "handlers")]
    files.write("airflow.cfg", f"[dag_processor]\ndag_bundle_config_list = {json.dumps(entries)}")
    files.write("a=b/file", "")

    config = load("handlers=copy")

    assert origins(config) == {"dags": files.root / "dags", "handlers": files.root / "copy"}
    assert origins(load(*config.folders)) == origins(config)
    assert origins(load("a=b")) == {"a=b": files.root / "a=b"}
    with pytest.raises(DiagnosticError) as refusal:
        load("handler=copy")
    assert (refusal.value.diagnostic.code, refusal.value.diagnostic.hint) == (
        "unknown-bundle",
        "did you mean `handlers`?",
    )
