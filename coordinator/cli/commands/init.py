import shlex
from pathlib import Path

import click

from coordinator.cli import options
from coordinator.cli.output import Report, reporting
from coordinator.cli.starters import LANGUAGES, SDK_FOLDER, write_starter
from coordinator.model.diagnostics import DiagnosticError
from coordinator.model.wording import counted
from coordinator.readers.config.load import load_config
from coordinator.readers.files import absolute


@click.command("init", short_help="Start a project in this folder.")
@click.option("--language", type=click.Choice(LANGUAGES), default="python", help="Of the handlers. Default: python.")
@click.option(
    "--bundle", type=click.Path(path_type=Path), default="dags", help="The folder to write to. Default: dags."
)
@click.option(
    "--config", "config_file", type=click.Path(path_type=Path), help="The airflow.cfg that the project is to use."
)
@options.output_format()
@reporting(files=[])
def command(language: str, bundle: Path, config_file: Path | None, output_format: str) -> Report:
    """Write a small project that passes `check --strict` and runs: the Dag `hello`, and its two handlers.

    Nothing is overwritten: if one of the files exists, none is written.
    """
    files = write_starter(bundle, language)
    of_sdk = [file for file in files if SDK_FOLDER in file.relative_to(bundle).parts]
    lines = [f"  {file}" for file in files if file not in of_sdk]
    if of_sdk:
        lines.append(f"  {of_sdk[0].parent}/ (the SDK, {counted(len(of_sdk), 'file')})")
    where = ["--config", str(config_file)] if config_file else []
    where += [] if _is_configured(bundle, config_file) else ["--bundle", str(bundle)]
    steps = [f"  {shlex.join(['coordinator', *step, *where])}" for step in (["check"], ["run", "hello"])]
    text = [click.style("Created", fg="green", bold=True), *lines, "", click.style("Next", bold=True), *steps]
    return Report(0, data={"files": list(map(str, files))}, text="\n".join(text))


def _is_configured(bundle: Path, config_file: Path | None) -> bool:
    try:
        return absolute(bundle) in (source.origin for source in load_config(config_file).sources)
    except DiagnosticError:
        return False
