"""Loads YAML Dags from a Python file, for an Airflow that has no importer for them."""

import contextlib
import fnmatch
import logging
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, get_parsing_context

from coordinator.airflow.compat import core
from coordinator.airflow.dags.build import build_dag
from coordinator.airflow.plugin.settings import Deployment
from coordinator.checks.structure import find_cycle, find_duplicates
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Diagnostic, DiagnosticError
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.environment import masker_for
from coordinator.readers.files import absolute
from coordinator.readers.yaml_dags.file import read_dag_file
from coordinator.render.diagnostics import Renderer

log = logging.getLogger(__name__)

_built: dict[str, tuple[DAG, Dag]] = {}


class InvalidYamlDag(Exception):
    pass


def source_of(dag: DAG) -> Dag | None:
    """What a Dag was built from, if it was built here."""
    built, neutral = _built.get(dag.dag_id, (None, None))
    return neutral if built is dag else None


def load(namespace: dict[str, Any], pattern: str) -> None:
    loader, deployment, wanted = absolute(namespace["__file__"]), Deployment(), get_parsing_context().dag_id
    paths = scan(loader.parent, deployment.ignore_syntax, deployment.limits).yaml
    paths = [path for path in paths if fnmatch.fnmatchcase(str(path.relative_to(loader.parent)), pattern)]
    if not paths or (core.HAS_IMPORTERS and core.has_importer(deployment.folder_holding(loader).bundle, paths[0])):
        return
    neutrals: list[Dag] = []
    diagnostics: list[Diagnostic] = []
    for path in paths:
        if (wanted and not _mentions(path, wanted)) or not (file := read_dag_file(path, deployment.limits)):
            continue
        if wanted and wanted not in (neutral.dag_id for neutral in file.dags):
            continue
        diagnostics += [*file.diagnostics, *filter(None, map(find_cycle, file.dags))]
        neutrals += file.dags
    diagnostics += find_duplicates(neutrals)
    for neutral in () if any(diagnostic.is_error for diagnostic in diagnostics) else neutrals:
        try:
            namespace[f"dag {neutral.dag_id}"] = dag = build_dag(neutral)
        except DiagnosticError as error:
            diagnostics.append(error.diagnostic)
        else:
            _built[neutral.dag_id] = dag, neutral
    _report(diagnostics)


def _mentions(path: Path, dag_id: str) -> bool:
    """A worker wants one Dag, and should not pay for parsing the rest."""
    with contextlib.suppress(OSError):
        return dag_id.encode() in path.read_bytes()
    return False


def _report(diagnostics: list[Diagnostic]) -> None:
    render = Renderer(masker_for()).as_plain_text
    if warnings := [diagnostic for diagnostic in diagnostics if not diagnostic.is_error]:
        log.warning("About the YAML Dags:\n%s", render(warnings))
    if errors := [diagnostic for diagnostic in diagnostics if diagnostic.is_error]:
        raise InvalidYamlDag(f"none of this file's Dags was loaded\n\n{render(errors)}")
