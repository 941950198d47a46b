from typing import Any

import click

from coordinator.cli import options
from coordinator.cli.output import Report, reporting
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.wording import did_you_mean
from coordinator.readers.rule_files import all_codes
from coordinator.render.explain.catalogue import Explanation, explanations
from coordinator.render.explain.text import as_list, as_text


def _complete(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [slug for slug in all_codes() if slug.startswith(start)]


@click.command("explain", short_help="Say what a diagnostic's code means.")
@click.argument("slug", metavar="[CODE]", required=False, shell_complete=_complete)
@options.output_format()
@reporting(codes=[])
def command(slug: str | None, output_format: str) -> Report:
    """Say what CODE means and why it matters, with an example and its remedy. With no CODE, list them all."""
    known = {code.slug: explanation for code, explanation in explanations().items()}
    if slug is None:
        return Report(0, data={"codes": list(map(_as_json, known.values()))}, text=as_list(known.values()))
    if slug not in known:
        hint = did_you_mean(slug, known) or "`coordinator explain` lists the codes"
        raise DiagnosticError(Code.USAGE, f"there is no code `{slug}`", hint=hint)
    return Report(0, data={"codes": [_as_json(known[slug])]}, text=as_text(known[slug]))


def _as_json(explanation: Explanation) -> dict[str, Any]:
    return {
        "code": explanation.code.slug,
        "severity": explanation.code.severity,
        "meaning": explanation.meaning,
        "why": explanation.why,
        "example": explanation.example,
        "remedy": explanation.remedy,
    }
