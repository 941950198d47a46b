"""`python -m conformance HOST_FOLDER`"""

import contextlib
from pathlib import Path

import click

from conformance.cases import Case, Mismatch, load_cases
from conformance.subject import Subject
from coordinator.hosts.local.process import HostError
from coordinator.model.diagnostics import DiagnosticError


@click.command()
@click.argument("host_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-k", "text", default="", metavar="TEXT", help="Run only the cases whose name has this text.")
def main(host_folder: Path, text: str) -> None:
    """Check the host that HOST_FOLDER/handler-host.yaml describes against the protocol."""
    cases = [case for case in load_cases() if text in case.name]
    if not cases:
        raise click.UsageError(f"no case has `{text}` in its name")
    try:
        with contextlib.closing(Subject(host_folder)) as subject:
            passed = sum(_report(subject, case) for case in cases)
    except (DiagnosticError, HostError) as error:
        raise click.ClickException(f"{host_folder / 'handler-host.yaml'}: {error}") from None
    click.echo(f"{passed} of {len(cases)} cases passed")
    raise SystemExit(passed < len(cases))


def _report(subject: Subject, case: Case) -> bool:
    try:
        subject.check(case)
    except Mismatch as problem:
        click.echo(f"FAIL  {case.name}: {problem}")
        return False
    click.echo(f"ok    {case.name}")
    return True


if __name__ == "__main__":
    main()
