"""What a command has to say when it ends, and how that is written in each format."""

import contextlib
import functools
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import click

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, in_order
from coordinator.model.masking import Masker
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config
from coordinator.render.diagnostics import Renderer
from coordinator.runner.results import CoordinatorError

_BAD_USAGE = {
    Code.USAGE,
    Code.FILE_EXISTS,
    Code.INVALID_CONFIG,
    Code.UNKNOWN_BUNDLE,
    Code.UNKNOWN_COORDINATOR,
    Code.UNAVAILABLE_BUNDLE,
    Code.UNREADABLE_FILE,
    Code.LIMIT_EXCEEDED,
    Code.UNKNOWN_DAG,
    Code.UNKNOWN_TASK,
    Code.UNKNOWN_RUN,
    Code.MISSING_SECRET,
}
"""When one of these stops a whole command, the fault is in its arguments or its configuration."""


@dataclass
class Report:
    status: int
    diagnostics: Sequence[Diagnostic] = ()
    data: dict[str, Any] = field(default_factory=dict)
    """The keys of the JSON object, besides `diagnostics`."""
    text: str = ""
    """What follows the diagnostics in the other formats."""
    shown: Sequence[Diagnostic] = ()
    """Diagnostics that people have seen already, while the command ran."""
    is_artefact: bool = False
    """True if `text` is meant to be piped or saved, so that diagnostics go to standard error."""
    was_interrupted: bool = False

    @classmethod
    def of_errors(
        cls, diagnostics: Sequence[Diagnostic], data: dict[str, Any], *, is_artefact: bool = True
    ) -> "Report":
        """For what stops the whole command. An unknown id is bad usage, unless another error may be its cause."""
        errors = [diagnostic for diagnostic in diagnostics if diagnostic.is_error]
        is_usage = len(errors) <= 1 and all(error.code in _BAD_USAGE for error in errors)
        return cls(2 if is_usage else 1, diagnostics, data, is_artefact=is_artefact)


def reporting(**on_error: Any) -> Callable[[Callable[..., Report | int]], Callable[..., int]]:
    """Makes a command of a function that returns a report, or a status if it has emitted its own.

    `on_error` are its JSON keys if it is stopped.
    """

    def decorate(function: Callable[..., Report | int]) -> Callable[..., int]:
        @functools.wraps(function)
        def command(**options: Any) -> int:
            try:
                report = function(**options)
            except DiagnosticError as error:
                report = Report.of_errors([error.diagnostic], on_error)
            except CoordinatorError as error:
                report = Report.of_errors(error.diagnostics, on_error)
            return report if isinstance(report, int) else emit(report, options["output_format"])

        return command

    return decorate


def hide_secrets_of(configure: Callable[[], Config]) -> None:
    """Have the command's report masked as this project's files ask, and not only as the environment does."""
    if context := click.get_current_context(silent=True):
        context.meta[__name__] = configure


def project_masker() -> Masker:
    context = click.get_current_context(silent=True)
    if context and (configure := context.meta.get(__name__)):
        with contextlib.suppress(DiagnosticError):  # The report may be about just that.
            return masker_for(configure().variables)
    return masker_for()


def emit(report: Report, output_format: str) -> int:
    renderer = Renderer(project_masker() if report.diagnostics else Masker())
    diagnostics = in_order(report.diagnostics)
    if output_format == "json":
        sys.stdout.write(json.dumps({**report.data, "diagnostics": [renderer.as_json(d) for d in diagnostics]}) + "\n")
        return report.status
    shown = set(report.shown)
    diagnostics = [diagnostic for diagnostic in diagnostics if diagnostic not in shown]
    if output_format == "github":
        for diagnostic in diagnostics:
            click.echo(renderer.as_annotation(diagnostic))
    else:
        for text in renderer.as_texts(diagnostics):
            click.echo(text, err=report.is_artefact)
    if report.text:
        click.echo(report.text)
    return report.status


def requested_format(arguments: Sequence[str]) -> str:
    """For errors that arise before the options are parsed."""
    return "json" if "--format=json" in arguments or ("--format", "json") in pairwise(arguments) else "text"


def announce(message: str) -> None:
    """Progress, which is never part of a report."""
    click.echo(click.style(Renderer.shorten(message), dim=True), err=True)
