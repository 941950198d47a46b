"""What the coordinator tells a user about a mistake, as data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from coordinator.model.codes import Code, Severity
from coordinator.model.wording import Suggestion

__all__ = ["Claim", "Code", "Diagnostic", "DiagnosticError", "Fix", "Location", "Related", "Severity", "in_order"]

_MOST_LINES_SEARCHED = 30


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
class Related:
    """Another place that a diagnostic concerns. `role` says why, such as "handler" or "producer"."""

    role: str
    location: Location
    task_id: str | None = None


@dataclass(frozen=True, slots=True)
class Fix:
    """An edit that may mend the mistake: write `new` in place of the word `old`, at or after `location`."""

    location: Location
    old: str
    new: str
    is_certain: bool = False
    """True if the edit can be made without asking: the code cannot work as it stands, and can mean nothing else."""

    def placed(self, lines: Sequence[str]) -> "Fix | None":
        """The same fix at the exact place of `old` in the file's lines, or None if it is not written there."""
        if not self.location.line or not self.old:
            return None
        word = re.compile(rf"(?<![\w-]){re.escape(self.old)}(?![\w-])")
        start = (self.location.column or 1) - 1
        first = self.location.line
        for number, line in enumerate(lines[first - 1 : first + _MOST_LINES_SEARCHED], first):
            if match := word.search(line, start):
                place = Location(self.location.file, number, match.start() + 1, len(self.old))
                return Fix(place, self.old, self.new, self.is_certain)
            is_within_location = self.location.width is not None and start + self.location.width < len(line)
            if number == first and is_within_location:
                return None
            start = 0
        return None


@dataclass(frozen=True, slots=True)
class Claim:
    """A registration as it is written. A part that is computed, or that any Dag meets, is None."""

    dag_id: str | None
    name: str | None


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One mistake. A `hint` that is a `Suggestion` also gives the `fix`."""

    code: Code
    message: str
    location: Location | None = None
    hint: str | None = None
    dag_id: str | None = None
    task_id: str | None = None
    notes: tuple[str, ...] = ()
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    handler_name: str | None = None
    """Set in place of the two ids if it is about a named handler."""
    is_raised: bool = False
    """True if the project's configuration makes an error of this warning."""
    always_fails: bool = False
    """True if the code that this warning is about cannot work as it stands."""
    claims: tuple[Claim, ...] | None = None
    """For a file or a host that did not load, all the handlers that it could hold. None stands for any."""

    def __post_init__(self) -> None:
        if isinstance(hint := self.hint, Suggestion):
            object.__setattr__(self, "hint", str(hint))
            if self.location and not self.fix:
                # A wider location, such as a whole call, may hold the word in another role.
                is_exact = self.location.width in (len(hint.old), len(hint.old) + len('""'))
                is_broken = self.always_fails or self.code.severity == "error"
                fix = Fix(self.location, hint.old, hint.new, hint.is_certain and is_exact and is_broken)
                object.__setattr__(self, "fix", fix)

    def with_uncertain_fix(self) -> "Diagnostic":
        return replace(self, fix=replace(self.fix, is_certain=False)) if self.fix else self

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        hint = f" ({self.hint})" if self.hint else ""
        return f"{place}{self.severity}[{self.code}]: {self.message}{hint}"

    @property
    def severity(self) -> Severity:
        return "error" if self.is_raised else self.code.severity

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def file(self) -> str | None:
        return self.location.file if self.location else None

    @property
    def line(self) -> int | None:
        return self.location.line if self.location else None

    @property
    def column(self) -> int | None:
        return self.location.column if self.location else None


class DiagnosticError(Exception):
    """Stops one piece of work. Whoever started that piece reports `diagnostic` and goes on."""

    def __init__(self, code: Code, message: str, location: Location | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, message, location, hint)


def in_order(diagnostics: Sequence[Diagnostic]) -> list[Diagnostic]:
    """By file and line, without repeats."""
    return sorted(dict.fromkeys(diagnostics), key=lambda d: (d.file or "\uffff", d.line or 0, d.column or 0))
