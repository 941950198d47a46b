"""What the coordinator tells a user about a mistake. docs/diagnostics.md explains each code."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Literal

Severity = Literal["error", "warning"]


class Code(Enum):
    """A kind of diagnostic. Its slug is public and never changes."""

    USAGE = "usage", "error"
    INTERRUPTED = "interrupted", "error"
    FILE_EXISTS = "file-exists", "error"
    INVALID_CONFIG = "invalid-config", "error"
    LENIENT_CONFIG = "lenient-config", "warning"
    UNKNOWN_SETTING = "unknown-setting", "warning"
    UNKNOWN_BUNDLE = "unknown-bundle", "error"
    UNKNOWN_COORDINATOR = "unknown-coordinator", "error"
    UNAVAILABLE_BUNDLE = "unavailable-bundle", "error"
    UNSUPPORTED_BUNDLE = "unsupported-bundle", "warning"

    UNREADABLE_FILE = "unreadable-file", "error"
    LIMIT_EXCEEDED = "limit-exceeded", "error"
    INVALID_IGNORE_RULE = "invalid-ignore-rule", "warning"
    SKIPPED_FOLDER = "skipped-folder", "warning"

    INVALID_YAML = "invalid-yaml", "error"
    AMBIGUOUS_YAML = "ambiguous-yaml", "warning"
    UNRECOGNISED_SCHEMA = "unrecognised-schema", "warning"
    INVALID_DAG = "invalid-dag", "error"
    UNKNOWN_KEY = "unknown-key", "error"
    UNKNOWN_TASK = "unknown-task", "error"
    DUPLICATE_DAG = "duplicate-dag", "error"
    DEPENDENCY_CYCLE = "dependency-cycle", "error"
    INVALID_OPERATOR = "invalid-operator", "error"
    UNCHECKED_OPERATOR = "unchecked-operator", "warning"

    INVALID_MANIFEST = "invalid-manifest", "error"
    BUILD_FAILED = "build-failed", "error"
    HOST_FAILED = "host-failed", "error"
    IMPORT_FAILED = "import-failed", "error"
    INVALID_HANDLER = "invalid-handler", "error"
    DUPLICATE_HANDLER = "duplicate-handler", "error"
    UNUSED_HANDLER = "unused-handler", "warning"

    UNRESOLVED_HANDLER = "unresolved-handler", "warning"
    FOREIGN_QUEUE = "foreign-queue", "warning"
    UNSUPPORTED_ARGUMENT = "unsupported-argument", "error"
    UNKNOWN_ARGUMENT = "unknown-argument", "error"
    MISSING_ARGUMENT = "missing-argument", "error"
    INVALID_ARGUMENT = "invalid-argument", "error"
    DIFFERENT_DEFAULT = "different-default", "warning"
    TYPE_MISMATCH = "type-mismatch", "error"
    POSSIBLE_MISMATCH = "possible-mismatch", "warning"
    MISSPELT_XCOM_KEY = "misspelt-xcom-key", "error"
    UNKNOWN_XCOM_KEY = "unknown-xcom-key", "warning"

    UNKNOWN_DAG = "unknown-dag", "error"
    INVALID_PARAM = "invalid-param", "error"
    MISSING_XCOM = "missing-xcom", "warning"
    UNSUPPORTED_FEATURE = "unsupported-feature", "warning"
    LOG_INCOMPLETE = "log-incomplete", "warning"
    UNKNOWN_RUN = "unknown-run", "error"
    RUN_ALIVE = "run-alive", "error"
    MISSING_SECRET = "missing-secret", "error"
    DAG_CHANGED = "dag-changed", "warning"
    STORE_FAILED = "store-failed", "error"

    def __init__(self, slug: str, severity: Severity) -> None:
        self.slug = slug
        self.severity = severity


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file. Lines and columns count from 1; `width` is how much to underline."""

    file: str
    line: int | None = None
    column: int | None = None
    width: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: Code
    message: str
    location: Location | None = None
    hint: str | None = None
    dag_id: str | None = None
    task_id: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_error(self) -> bool:
        return self.code.severity == "error"


class DiagnosticError(Exception):
    """Stops one piece of work. Whoever started that piece reports `diagnostic` and goes on."""

    def __init__(self, code: Code, message: str, location: Location | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, message, location, hint)


def near_miss(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    match = near_miss(word, candidates)
    return f"did you mean `{match}`?" if match else None


def listed(names: Iterable[str]) -> str:
    """Names for a message, cut short if there are many."""
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:12]) + (f" and {len(quoted) - 12} more" if len(quoted) > 12 else "")


def clipped(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."
