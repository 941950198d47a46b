"""The environment from which a test's configuration is read. It shuts each way by which credentials come unasked."""

import os
from pathlib import Path

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.config.env_file import ENV_FILE_VARIABLE, read_env_file

_SOURCES_OF_SECRETS = (
    "AIRFLOW__SECRETS__BACKEND",
    "AIRFLOW__WORKERS__SECRETS_BACKEND",
    "AIRFLOW__COORDINATOR__VARIABLES_FILE",
    "AIRFLOW__COORDINATOR__CONNECTIONS_FILE",
)
_DOTENV_ADVICE = "or put it in the project's .env"


def environment_of_a_test(env_file: Path | None) -> dict[str, str]:
    """As the test has left it. Only `env_file` is read, and only it can name a secrets backend or exported files."""
    ignored = ("PYTEST_CURRENT_TEST", *_SOURCES_OF_SECRETS)
    environment = {name: value for name, value in os.environ.items() if name not in ignored}
    if env_file and not env_file.is_file():
        raise DiagnosticError(Code.INVALID_CONFIG, f"`coordinator_env_file` names `{env_file}`, which is not a file")
    named = read_env_file(env_file, environment)[0] if env_file else {}
    environment |= {name: named.get(name, "") for name in _SOURCES_OF_SECRETS}
    return environment | {ENV_FILE_VARIABLE: str(env_file or ""), "AIRFLOW__COORDINATOR__LOAD_DOTENV": "False"}


def how_to_give(kind: str, key: str) -> str:
    """For a "variable" or a "connection" that a test's task did not find."""
    example = f'{kind}s={{"{key}": ...}}'
    return f"a test reads no .env and no secrets backend: pass `{example}`, or set pytest's `coordinator_env_file`"


def with_advice_for_tests(message: str) -> str:
    """A host's message about something that a file reads on import, and that is not set."""
    argument = "`variables=` or `connections=`, " if "AIRFLOW_" in message else ""
    advice = f"or in a test, which reads no .env, use {argument}`monkeypatch.setenv` or pytest's `coordinator_env_file`"
    return message.replace(_DOTENV_ADVICE, advice)
