"""Reads a project's `.env`, or the file that is named in its place."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.limits import Limits
from coordinator.readers.config.airflow_cfg import Settings
from coordinator.readers.config.options import read_flag
from coordinator.readers.files import absolute, read_text

ENV_FILE = ".env"
ENV_FILE_VARIABLE = "AIRFLOW__COORDINATOR__ENV_FILE"
_SINGLE_QUOTED = re.compile(r"[^=]*=[^\S\r\n]*'((?:\\.|[^'\\])*)'", re.DOTALL)
_DOLLAR = re.compile(r"\\\$|\$\$|\$[A-Za-z_]|\$\{(?:(?P<name>[A-Za-z_]\w*)(?P<default>:-[^${}]*)?\})?")
"""What Docker Compose gives a meaning to. python-dotenv gives the same one only to a match that has a name."""


def named_env_file(settings: Settings) -> Path | None:
    """The file that `--env-file` or `[coordinator] env_file` names."""
    if not (setting := settings.get("coordinator", "env_file")):
        return None
    if not os.path.isfile(path := absolute(setting.text, settings.directory)):  # noqa: PTH113 (never raises)
        raise setting.error(f"(or `--env-file`) names `{path}`, which is not a file", setting.text)
    return path


def default_env_file(settings: Settings, root: Path) -> Path | None:
    is_wanted = read_flag(settings, "coordinator", "load_dotenv")
    return root / ENV_FILE if is_wanted and os.path.isfile(root / ENV_FILE) else None  # noqa: PTH113 (never raises)


def read_env_file(path: Path, environment: Mapping[str, str]) -> tuple[dict[str, str], list[Diagnostic]]:
    """The variables that `environment` lacks, and a warning for each line that is left out or is ambiguous."""
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    limits = Limits()
    variables: dict[str, str] = {}
    known = dict(environment)
    warnings = []
    for binding in parse_stream(io.StringIO(read_text(path, limits))):
        name, value, text = binding.key or "", binding.value, binding.original.string
        quoted = None if value is None else _SINGLE_QUOTED.match(text)
        parts = [quoted[1].replace("\\'", "'")] if quoted else [p.resolve(known) for p in parse_variables(value or "")]
        problem = hint = None
        if binding.error or "=" in name or (value is None and not re.fullmatch(r"\w*", name)):
            problem = "is not `NAME=value`, and has no effect"
        elif sum(map(len, parts)) > limits.max_file_bytes:
            problem = f"expands to more than {limits.cite('max_file_bytes')}, and has no effect"
        elif name and value is not None and name not in environment:
            if not quoted and _differs_in_compose(value, known):
                problem = f"has a `$` in the value of `{name}` that Docker Compose would read otherwise"
                hint = "put the value in single quotes to keep it as written, or write a variable as `${NAME}`"
            variables[name] = known[name] = "".join(parts)
        if problem:
            line = binding.original.line + text.removesuffix(text.lstrip()).count("\n")
            # With the line in its location, the diagnostic would quote it, and it may hold a secret.
            message = f"line {line} of `{path.name}` {problem}"
            warnings.append(Diagnostic(Code.UNKNOWN_SETTING, message, Location(str(path)), hint))
    return variables, warnings


def _differs_in_compose(value: str, known: Mapping[str, str]) -> bool:
    """Compose also takes the default of `${NAME:-default}` for a variable that is empty."""
    return any(
        not use["name"] or (use["default"] not in (None, ":-") and known.get(use["name"]) == "")
        for use in _DOLLAR.finditer(value)
    )
