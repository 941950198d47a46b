"""Reads a project's `.env`."""

import io
from collections.abc import Mapping
from pathlib import Path

from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.limits import Limits
from coordinator.readers.files import read_text

ENV_FILE = ".env"


def read_env_file(path: Path, environment: Mapping[str, str]) -> tuple[dict[str, str], list[Diagnostic]]:
    """The variables that `environment` lacks, and a warning for each line that was left out."""
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    limits = Limits()
    variables: dict[str, str] = {}
    known = dict(environment)
    warnings = []
    for binding in parse_stream(io.StringIO(read_text(path, limits))):
        name, problem = binding.key, None
        parts = [part.resolve(known) for part in parse_variables(binding.value or "")]
        if binding.error or "=" in (name or ""):
            problem = "is not `NAME=value`"
        elif sum(map(len, parts)) > limits.max_file_bytes:
            problem = f"expands to more than {limits.cite('max_file_bytes')}"
        elif name and binding.value is not None and name not in environment:
            variables[name] = known[name] = "".join(parts)
        if problem:
            text = binding.original.string
            line = binding.original.line + text.removesuffix(text.lstrip()).count("\n")
            # With the line in its location, the diagnostic would quote it, and it may hold a secret.
            message = f"line {line} of `{path.name}` {problem}, and has no effect"
            warnings.append(Diagnostic(Code.UNKNOWN_SETTING, message, Location(str(path))))
    return variables, warnings
