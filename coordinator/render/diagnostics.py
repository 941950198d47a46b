"""Writes one diagnostic: as a compiler would, as JSON, or as a GitHub annotation."""

import functools
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from coordinator.model.diagnostics import Code, Diagnostic, Fix, Location
from coordinator.model.masking import Masker, SensitiveNames
from coordinator.model.wording import listed
from coordinator.readers.files import DISK

_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST_EXCERPT = 120
_MOST_LINES_ABOVE = 200


class Renderer:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._lines = functools.lru_cache(maxsize=4)(DISK.lines)

    @staticmethod
    def shorten(text: str) -> str:
        """Paths under the working directory, made relative to it."""
        here = str(Path.cwd())
        return re.sub(rf"(?<![\w./-]){re.escape(here)}/", "", text) if here != os.sep else text

    def as_json(self, diagnostic: Diagnostic) -> dict[str, Any]:
        location = diagnostic.location
        return {
            "severity": diagnostic.severity,
            "code": diagnostic.code.slug,
            "message": self.clean(diagnostic.message),
            "hint": diagnostic.hint and self.clean(diagnostic.hint),
            "notes": [self.clean(note) for note in diagnostic.notes],
            "file": location and self.shorten(location.file),
            "line": location and location.line,
            "column": location and location.column,
            "dag_id": diagnostic.dag_id,
            "task_id": diagnostic.task_id,
            "related": [
                {"role": related.role, **self._place(related.location), "task_id": related.task_id}
                for related in diagnostic.related
            ],
            "fix": self._fix_as_json(diagnostic.fix),
        }

    def _fix_as_json(self, fix: Fix | None) -> dict[str, Any] | None:
        fix = fix and fix.placed(self._lines(fix.location.file))
        if not fix or self._masker.mask(fix.old) != fix.old:
            return None
        return {**self._place(fix.location), "old": fix.old, "new": fix.new, "certain": fix.is_certain}

    def _place(self, location: Location) -> dict[str, Any]:
        return {"file": self.shorten(location.file), "line": location.line, "column": location.column}

    def as_annotation(self, diagnostic: Diagnostic) -> str:
        fields = self.as_json(diagnostic)
        # GitHub wants a path from the repository's root, wherever the step runs.
        root, file = os.environ.get("GITHUB_WORKSPACE"), fields["file"]
        if root and file and (path := Path(file).absolute()).is_relative_to(root):
            file = path.relative_to(root)
        named = {"file": file, "line": fields["line"], "col": fields["column"], "title": fields["code"]}
        properties = ",".join(f"{key}={_escape(str(value), ':,')}" for key, value in named.items() if value)
        text = "\n".join(filter(None, [fields["message"], fields["hint"], *fields["notes"]]))
        return f"::{fields['severity']} {properties}::{_escape(text, '')}"

    def as_text(self, diagnostic: Diagnostic) -> str:
        colour = "red" if diagnostic.is_error else "yellow"
        headline, *more = self.clean(diagnostic.message).split("\n")
        label = click.style(f"{diagnostic.severity}[{diagnostic.code.slug}]", fg=colour, bold=True)
        lines = [label + click.style(f": {headline}", bold=True)]
        hint, location = self.clean(diagnostic.hint or ""), diagnostic.location
        margin = " " * max(len(str(location and location.line)) if location and location.line else 0, 2)
        if location:
            column = f":{location.column}" if location.line and location.column else ""
            lines.append(f"{margin}{_frame('-->')} {self.clean(str(location))}{column}")
        if location and (excerpt := self._excerpt(diagnostic.code, location)):
            text, start, width = excerpt
            underline = click.style(f"{' ' * start}{'^' * width} {hint}".rstrip(), fg=colour, bold=True)
            lines += [
                _frame(f"{margin} |"),
                f"{_frame(f'{location.line:>2} |')} {text}",
                f"{_frame(f'{margin} |')} {underline}",
            ]
            hint = ""
        lines += [f"{_frame(f'{margin} |')} {line}".rstrip() for line in more]
        notes = [f"hint: {hint}"] * bool(hint) + [self.clean(note) for note in diagnostic.notes]
        return "\n".join([*lines, *(f"{_frame(f'{margin} =')} {note}" for note in notes), ""])

    def as_texts(self, diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
        """One mistake that is made in many places or Dags is written once, with its places."""
        alike: dict[object, list[Diagnostic]] = defaultdict(list)
        for d in diagnostics:
            alike[d.code, d.severity, d.message, d.hint, d.notes].append(d)
        for first, *others in alike.values():
            yield self.as_text(replace(first, notes=(*first.notes, *self._places([first, *others]))))

    def _places(self, alike: list[Diagnostic]) -> Iterator[str]:
        """A line of a shared function or of a factory is one place, however many Dags it serves."""
        by_place: dict[Location | None, list[Diagnostic]] = defaultdict(list)
        for diagnostic in alike:
            by_place[diagnostic.location].append(diagnostic)
        for location, here in by_place.items():
            owners = self._owners(here)
            if location and location != alike[0].location:
                column = f":{location.column}" if location.line and location.column else ""
                yield f"also at {location}{column}" + (f", {owners}" if owners else "")
            elif owners:
                yield owners

    def _owners(self, here: list[Diagnostic]) -> str:
        """Names the Dags of one place if there are several, and the Dag and its tasks if their ids are generated."""
        dag_ids = list(dict.fromkeys(d.dag_id for d in here if d.dag_id))
        task_ids = list(dict.fromkeys(d.task_id for d in here if d.task_id))
        tasks = f"the task{'s' * (len(task_ids) > 1)} {listed(task_ids)} of " if task_ids else ""
        if len(dag_ids) > 1:
            return f"in {tasks}the Dags {listed(dag_ids)}"
        file = next((other.location.file for other in here[0].related if other.role == "task"), here[0].file)
        if not dag_ids or not file:
            return ""
        names = (*dag_ids, *(task_id.rpartition(".")[2] for task_id in task_ids))
        text = "\n".join(self._lines(file))
        return "" if all(name in text for name in names) else f"in {tasks}the Dag `{dag_ids[0]}`"

    def as_plain_text(self, diagnostics: Iterable[Diagnostic]) -> str:
        """For a log or a web page."""
        return click.unstyle("\n".join(self.as_texts(diagnostics))).rstrip()

    def _excerpt(self, code: Code, location: Location) -> tuple[str, int, int] | None:
        """The line, and the offset and width of what to underline. A line that may hold a secret is not shown."""
        lines = self._lines(location.file) if location.line and code is not Code.UNREADABLE_FILE else []
        if not location.line or location.line > len(lines) or not (line := lines[location.line - 1].rstrip()):
            return None
        is_config = code is Code.INVALID_CONFIG and not location.column
        if is_config or self._masker.mask(line) != line or re.search(r"://[^/\s]+@", line):
            return None
        names, is_yaml = self._masker.names, location.file.endswith((".yaml", ".yml"))
        if _assigns_secret(line, names) or (is_yaml and _is_under_secret(lines, location.line, names)):
            return None
        start = location.column - 1 if location.column else len(line) - len(line.lstrip())
        width = location.width or len(line) - start
        if len(line) > _WIDEST_EXCERPT:
            cut = max(start - _WIDEST_EXCERPT // 3, 0)
            line, start = line[cut : cut + _WIDEST_EXCERPT], start - cut
        line = _CONTROL.sub(" ", line.replace("\t", " "))
        return line, _cells(line[:start]), max(_cells(line[start : start + width]), 1)

    def clean(self, text: str) -> str:
        """Without secrets and control characters, and with short paths."""
        return _CONTROL.sub("", self.shorten(self._masker.mask(text)))


def _assigns_secret(line: str, names: SensitiveNames) -> bool:
    return any(
        names.is_sensitive(name)
        for name in re.findall(r"""([\w-]{1,100})["']?\s{0,9}[:=]\s{0,9}(?![\s{])""", line[:10_000])
    )


def _is_under_secret(lines: list[str], number: int, names: SensitiveNames) -> bool:
    """Whether a line of YAML is indented beneath a sensitive key."""
    depth = math.inf
    for line in reversed(lines[max(number - _MOST_LINES_ABOVE, 0) : number]):
        if (text := line.lstrip(" -")) and (indent := len(line) - len(text)) < depth:
            if depth < math.inf and names.is_sensitive(text.partition(":")[0]):
                return True
            depth = indent
    return False


def _cells(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 0 if unicodedata.combining(c) else 1 for c in text)


def _frame(text: str) -> str:
    return click.style(text, fg="blue", bold=True)


def _escape(text: str, also: str) -> str:
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", text)
