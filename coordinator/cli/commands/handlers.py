import json
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from coordinator.cli import options
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import TerminalProject
from coordinator.model.contract import Handler, Parameter, Schema
from coordinator.model.schema import show_signature
from coordinator.model.wording import counted
from coordinator.render.diagnostics import Renderer


@click.command("handlers", short_help="List the handlers, with their signatures.")
@options.shared()
@reporting(handlers=[])
def command(folders: tuple[Path, ...], config_file: Path | None, output_format: str) -> Report:
    """List the handlers that the bundles hold, in every language, with their signatures."""
    with TerminalProject(folders, config_file) as project:
        checked = project.load()
    handlers = sorted(checked.handlers, key=lambda handler: ((handler.id.dag_id or ""), handler.id.name))
    lines = []
    for dag_id, of_dag in groupby(handlers, key=lambda handler: handler.id.dag_id or ""):
        lines.append(click.style(dag_id or "named, for any Dag", bold=True))
        for handler in of_dag:
            place = f"{handler.language}, {Renderer.shorten(str(handler.location))}"
            lines.append(
                f"  {handler.id.name}  {click.style(place, dim=True)}\n    {show_signature(handler.signature)}"
            )
    return Report(
        int(any(diagnostic.is_error for diagnostic in checked.load_diagnostics)),
        checked.load_diagnostics,
        {"handlers": [_as_json(handler) for handler in handlers]},
        "\n".join([*lines, counted(len(handlers), "handler")]),
    )


def _as_json(handler: Handler) -> dict[str, Any]:
    return {
        "dag_id": handler.id.dag_id,
        "task_id": None if handler.id.dag_id is None else handler.id.name,
        "name": handler.id.name if handler.id.dag_id is None else None,
        "documentation": handler.documentation,
        "language": handler.language,
        "bundle": handler.bundle,
        "file": Renderer.shorten(handler.location.file),
        "line": handler.location.line,
        "signature": show_signature(handler.signature),
        "parameters": [_parameter(parameter) for parameter in handler.signature.parameters.values()],
        "returns": _schema(handler.signature.returns),
    }


def _parameter(parameter: Parameter) -> dict[str, Any]:
    default = {} if parameter.default is None else {"default": json.loads(parameter.default)}
    return {"name": parameter.name, "schema": _schema(parameter.schema), "required": parameter.required, **default}


def _schema(schema: Schema) -> Schema:
    return {} if schema is True else schema
