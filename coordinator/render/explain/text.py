"""Writes explanations for a terminal, and as the manual's page."""

import textwrap
from collections.abc import Iterable
from itertools import groupby

import click

from coordinator.render.explain.catalogue import Explanation

_WIDTH = 100
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
_INTRODUCTION = """\
# Diagnostics

Each diagnostic has a code, which never changes its meaning. An error in a Dag stops that Dag from running, and no
other. A warning fails only `check --strict`, and a project can
[ignore it, excuse a line from it, or raise it to an error](../guides/checks.md#choosing-what-is-reported).

`coordinator explain CODE` prints the same text as this page. In an example, lines with `-` make the mistake, and lines
with `+` mend it. The command is `coordinator check` unless another is shown. Imports from Airflow and `handler_sdk` are
left out, and so are the `$schema` and `dag_id: sales` that start a YAML Dag.

<!-- Written by `python -m coordinator.render.explain` from the rules and from render/explain/pages. Edit those. -->
"""


def as_text(explanation: Explanation) -> str:
    code = explanation.code
    example = (
        click.style(f"    {line}".rstrip(), fg=_COLOURS.get(line[:1])) for line in explanation.example.split("\n")
    )
    parts = [
        click.style(f"{code.severity}[{code.slug}]", fg="red" if code.severity == "error" else "yellow", bold=True),
        _wrapped(f"{explanation.meaning} {explanation.why}", _WIDTH),
        "\n".join(example),
        _wrapped(explanation.remedy, _WIDTH),
    ]
    if code.severity == "warning":
        parts.append(f"To excuse one line, end it with `# coordinator: ignore[{code.slug}]`.")
    return "\n\n".join(parts)


def as_list(explanations: Iterable[Explanation]) -> str:
    """One line for each code."""
    sections = []
    for title, entries in groupby(explanations, lambda explanation: explanation.section):
        rows = (f"  {e.code.slug:<24} {e.code.severity:<8} {e.meaning}" for e in entries)
        sections.append("\n".join([click.style(title, bold=True), *rows]))
    return "\n\n".join(sections)


def as_page(explanations: Iterable[Explanation]) -> str:
    parts = [_INTRODUCTION.rstrip()]
    for title, group in groupby(explanations, lambda explanation: explanation.section):
        entries = list(group)
        rows = (f"| [`{e.code}`](#{e.code}) | {e.code.severity} | {_in_cell(e.meaning)} |" for e in entries)
        parts += [f"## {title}", "\n".join(["| Code | Severity | Meaning |", "|---|---|---|", *rows])]
        for entry in entries:
            parts += [f"### {entry.code}", _wrapped(f"{entry.meaning} {entry.why}", 120)]
            parts += [f"```diff\n{entry.example}\n```", _wrapped(entry.remedy, 120)]
    return "\n\n".join(parts) + "\n"


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)


def _in_cell(text: str) -> str:
    return text.replace("|", r"\|")
