"""Every secret here has `hush` in it, so that one search finds any of them, in any form."""

import json

import pytest

from coordinator.model.masking import MaskedLines, Masker, redact

CONF = json.dumps({"db": {"password": "conf-hush"}, "region": "visible"})
LEAK = """
    import os, sys, urllib.parse

    def leak(api_key):
        context = get_current_context()
        connection = Connection.get("db")
        own = "own-HUSH".lower()
        mask_secret(own)
        found = [
            api_key,
            own,
            context["params"]["token"],
            context["params"]["db"]["password"],
            connection.password,
            urllib.parse.quote_plus(connection.password),
            connection.extra_dejson["private_key"],
            Variable.get("api_token"),
            Variable.get("service"),
            *(os.environ[name] for name in ("AIRFLOW_CONN_DB", "DEPLOY_TOKEN", "HOST_PASSWORD")),
            os.environ["AIRFLOW__SMTP__SMTP_PASSWORD"],
            context["params"]["region"],
        ]
        print(*found)
        print(found, file=sys.stderr)
        raise RuntimeError(f"failed with {found}")
"""


@pytest.fixture
def secretive(project):
    project.env |= {
        "AIRFLOW_CONN_DB": "postgres://ada:c%6fnn%20hush%2f@db/shop?private_key=one-hush%0Atwo-hush",
        "AIRFLOW_VAR_API_TOKEN": "variable-hush",
        "AIRFLOW_VAR_SERVICE": '{"url": "u", "X-Api-Key": "nested-hush"}',
        "DEPLOY_TOKEN": "environment-hush",
    }
    project.write("airflow.cfg", "[smtp]\nsmtp_password = setting-hush")
    project.write("dags/handler-host.yaml", "env: {HOST_PASSWORD: manifest-hush}")
    return project


def assert_hidden(project, *results):
    stored = {path: path.read_bytes() for path in project.home.rglob("*") if path.is_file()}
    printed = "".join(result.stdout + result.stderr for result in results)

    assert [line for line in printed.splitlines() if "hush" in line] == []
    assert [path for path, data in stored.items() if b"hush" in data] == []


@pytest.mark.parametrize("kind", ["handler", "plain task"])
def test_what_a_task_prints_or_raises_is_masked_in_reports_logs_and_history(secretive, kind):
    if kind == "handler":
        secretive.handlers(f"{LEAK}\n    handler(leak)")
        secretive.dag("params: {token: param-hush}\ntasks: [{id: leak, run: {api_key: argument-hush}}]")
    else:
        head = "    from airflow.sdk import *\n    from airflow.sdk.log import mask_secret\n"
        dag = "    with DAG('d', params={'token': 'param-hush'}):\n        task(leak)('argument-hush')"
        secretive.write("dags/d.py", f"{head}{LEAK}\n{dag}")

    text, data = secretive.text("run", "d", "--conf", CONF), secretive.json("run", "d", "--conf", CONF)
    later = [secretive.text("logs", data.report["run_id"]), secretive.json("runs")]

    assert_hidden(secretive, text, data, *later)
    assert "failed with ['***', '***'" in data.tasks["leak"]["error"]
    assert all("*** visible" in result.stdout + result.stderr for result in (text, data, later[0]))


def test_an_operators_arguments_are_masked(project):
    project.dag("""
        tasks:
          - id: t
            uses: airflow.providers.standard.operators.bash.BashOperator
            with: {bash_command: "echo got $API_TOKEN; echo done", env: {API_TOKEN: with-hush}}
    """)

    result = project.text("run", "d")

    assert_hidden(project, result)
    assert "got ***" in result.stderr


def test_a_result_is_stored_as_the_task_returned_it(secretive):
    secretive.dag("tasks: [{id: t, run: {}}]")
    secretive.handlers("@handler\ndef t():\n    return Variable.get('api_token')")

    assert secretive.json("run", "d").values == {"t": "variable-hush"}


def test_diagnostics_quote_no_secret(secretive):
    secretive.handlers("@handler\ndef t(password: int, api_key: str, options: list, credentials: dict[str, int]): ...")
    secretive.dag("""
        tasks:
          - id: t
            run:
              password: typed-hush
              api_key: 0424242
              options: {user: ada, X-Api-Key: nested-hush}
              credentials:
                first: indented-hush
            quue: postgres://ada:url-hush@db
    """)
    secretive.dag('params: {token: "unclosed-hush}', "e")
    secretive.write("dags/broken.py", "import os, handler_sdk\nraise ValueError(os.environ['AIRFLOW_VAR_API_TOKEN'])")
    secretive.write("dags/syntax.py", "password = 'syntax-hush' +  # task_handler")
    secretive.write("dags/host/handler-host.yaml", "command: x\nbuild: echo $TOKEN; false\nenv: {TOKEN: build-hush}")

    results = [secretive.text("check", "--format", name) for name in ("json", "text", "github")]

    assert_hidden(secretive, *results)
    assert results[0].codes.count("invalid-argument") == 4
    assert {"ambiguous-yaml", "unknown-key", "invalid-yaml", "import-failed", "build-failed"} <= set(results[0].codes)
    assert not any(form in result.stdout for result in results for form in ("424242", str(0o424242)))


@pytest.mark.parametrize("text", ["[smtp]\nsetting-hush", "[smtp]\nsmtp_password = a-hush\nsmtp_password = b-hush"])
def test_a_bad_line_of_airflow_cfg_is_not_quoted(project, text):
    project.write("airflow.cfg", text)

    result = project.text("check")

    assert_hidden(project, result)
    assert "error[invalid-config]" in result.stderr


def test_only_text_under_a_sensitive_name_is_redacted():
    value = {"secrets": {"a": ["x"]}, "max_tokens": 5, "Api-Key": "x", "name": "x"}

    assert redact(value) == {"secrets": {"a": ["***"]}, "max_tokens": 5, "Api-Key": "***", "name": "x"}


def test_everyday_settings_and_very_short_secrets_are_left_alone():
    secrets = Masker()
    secrets.add("abc")
    secrets.add_environment({"TOKENIZERS_PARALLELISM": "false", "NO_PROXY": "localhost", "DB": "db://ada:shop@host"})

    assert secrets.mask("abc false localhost shop db://ada:shop@host") == "abc false localhost shop db://***@host"


def test_a_secret_is_masked_in_an_endless_line_that_is_passed_on_in_parts():
    secrets = Masker()
    secrets.add("long-hush")
    lines = MaskedLines(secrets)

    parts = [lines.feed(b"x" * 100_000 + b"long-"), lines.feed(b"hush"), lines.finish()]

    assert parts[0]
    assert b"".join(parts) == b"x" * 100_000 + b"***\n"
