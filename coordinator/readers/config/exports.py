"""Reads the JSON files that `airflow variables export` and `airflow connections export` write."""

import json
from pathlib import Path
from typing import Any

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.environment import CONNECTION_PREFIX, VARIABLE_PREFIX
from coordinator.readers.files import absolute, read_text

SETTINGS = {"variables_file": VARIABLE_PREFIX, "connections_file": CONNECTION_PREFIX}
_MOST_BYTES = 128 * 1024 - 2
"""Linux starts no process with a longer name and value in its environment."""


def read_exports(settings: Settings) -> dict[str, str]:
    """The environment variables for what the configured files hold, apart from those that are set already."""
    variables: dict[str, str] = {}
    for key, prefix in SETTINGS.items():
        if setting := settings.get("coordinator", key):
            variables |= _as_environment(absolute(setting.text, settings.directory), prefix)
    return {name: text for name, text in variables.items() if name not in settings.environment}


def _as_environment(path: Path, prefix: str) -> dict[str, str]:
    def refuse(problem: str) -> DiagnosticError:
        # With a line in its location, the diagnostic would quote it, and it may hold a secret.
        return DiagnosticError(Code.INVALID_CONFIG, f"`{path.name}` {problem}", Location(str(path)))

    try:
        entries = json.loads(read_text(path, Limits()))
    except (ValueError, RecursionError) as error:
        raise refuse(f"is not valid JSON: {error}") from None
    if not isinstance(entries, dict):
        raise refuse("must hold a JSON object, as Airflow's `export` commands write")
    variables: dict[str, str] = {}
    for key, value in entries.items():
        name, text = prefix + key.upper(), _text_of(value)
        if variables.setdefault(name, text) != text:
            raise refuse(f"has `{key}` in two spellings, which the environment cannot tell apart")
        both = name + text
        if "=" in name or "\0" in both or len(both.encode(errors="replace")) > _MOST_BYTES:
            raise refuse(f"has `{key}`, which cannot be an environment variable: it has `=`, NUL or over 128 KiB")
    return variables


def _text_of(value: Any) -> str:
    """The export decodes a variable that holds JSON, and wraps one that has a description."""
    if isinstance(value, dict) and value.keys() == {"value", "description"}:
        value = value["value"]
    return value if isinstance(value, str) else json.dumps(value)
