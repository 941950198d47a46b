"""The kinds of diagnostic, and what a project makes of them."""

from enum import StrEnum
from typing import Literal, cast

import msgspec

Severity = Literal["error", "warning"]


class Code(StrEnum):
    """A kind of diagnostic. Its slug is public and never changes.

    A rule's code is its file's name, and is a warning. It is listed here only if it is an error, or if other code gives
    it too.
    """

    severity: Severity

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
    SHADOWED_BUNDLE = "shadowed-bundle", "warning"
    FALLBACK_VERSION = "fallback-version", "warning"
    NO_FILE_STORE = "no-file-store", "warning"
    UNSUPPORTED_AIRFLOW = "unsupported-airflow", "error"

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
    UNMET_REQUIREMENT = "unmet-requirement", "warning"
    HOST_FAILED = "host-failed", "error"
    IMPORT_FAILED = "import-failed", "error"
    INVALID_HANDLER = "invalid-handler", "error"
    DUPLICATE_HANDLER = "duplicate-handler", "error"
    UNCHECKED_TYPE = "unchecked-type", "warning"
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
    UNSENDABLE_TYPE = "unsendable-type", "error"
    SECRET_ON_EDGE = "secret-on-edge", "error"

    BREAKING_CHANGE = "breaking-change", "error"
    LOST_HISTORY = "lost-history", "warning"
    CATCH_UP_STARTS = "catch-up-starts", "warning"
    STALE_CONTRACT = "stale-contract", "error"
    MISSING_CONTRACT = "missing-contract", "error"
    INVALID_CONTRACT = "invalid-contract", "error"
    CONTRACT_MISMATCH = "contract-mismatch", "error"
    OUTDATED_CONTRACT = "outdated-contract", "warning"

    ANNOTATION_MISMATCH = "annotation-mismatch", "warning"
    UNCALLED_DAG = "uncalled-dag", "warning"
    INCOMPLETE_CHECK = "incomplete-check", "warning"

    UNKNOWN_DAG = "unknown-dag", "error"
    INVALID_PARAM = "invalid-param", "error"
    MISSING_XCOM = "missing-xcom", "warning"
    UNSUPPORTED_FEATURE = "unsupported-feature", "warning"
    LOG_INCOMPLETE = "log-incomplete", "warning"
    UNKNOWN_RUN = "unknown-run", "error"
    RUN_ALIVE = "run-alive", "error"
    MISSING_SECRET = "missing-secret", "error"
    MISSING_FAKE = "missing-fake", "error"
    FAKED_INPUT = "faked-input", "warning"
    UNMET_PAST = "unmet-past", "warning"
    OFF_SCHEDULE = "off-schedule", "warning"
    OUTSIDE_DATES = "outside-dates", "warning"
    DAG_CHANGED = "dag-changed", "warning"
    STORE_FAILED = "store-failed", "error"

    def __new__(cls, slug: str, severity: Severity = "error") -> "Code":
        code = str.__new__(cls, slug)
        code._value_ = slug
        code.severity = severity
        return code

    @classmethod
    def _missing_(cls, slug: object) -> "Code":
        """A rule's code, which is one object from then on."""
        code = str.__new__(cls, slug)
        code._value_, code._name_, code.severity = str(slug), str(slug).upper().replace("-", "_"), "warning"
        return cast(Code, cls._value2member_map_.setdefault(slug, code))

    @property
    def slug(self) -> str:
        return self.value


class CodePolicy(msgspec.Struct, frozen=True):
    """The warnings that a project does not want to see, and those that it makes errors of."""

    ignored: frozenset[Code] = frozenset()
    raised: frozenset[Code] = frozenset()
