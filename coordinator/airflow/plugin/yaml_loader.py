"""Loads YAML Dags from a Python file, for an Airflow that has no importer for them."""

import contextlib
import fnmatch
import logging
from pathlib import Path
from typing import Any

from airflow.sdk import get_parsing_context

from coordinator.airflow.compat import core, reports
from coordinator.airflow.compat.releases import release
from coordinator.airflow.dags.build import build_dag
from coordinator.airflow.plugin.dag_source import Source, note_source
from coordinator.airflow.plugin.settings import Deployment
from coordinator.checks.structure import find_cycle, find_duplicates
from coordinator.model.diagnostics import Diagnostic, DiagnosticError
from coordinator.readers.bundles.scan import scan
from coordinator.readers.config.environment import masker_for
from coordinator.readers.files import absolute
from coordinator.readers.yaml_dags.file import read_dag_file
from coordinator.render.diagnostics import Renderer

log = logging.getLogger(__name__)


class InvalidYamlDag(Exception):
    pass


def load(namespace: dict[str, Any], pattern: str) -> None:
    loader, deployment, wanted = absolute(namespace["__file__"]), Deployment(), get_parsing_context().dag_id
    paths = scan(loader.parent, deployment.ignore_syntax, deployment.limits).yaml
    paths = [path for path in paths if fnmatch.fnmatchcase(str(path.relative_to(loader.parent)), pattern)]
    if not paths or (release.has_importers and core.has_importer(deployment.folder_holding(loader).bundle, paths[0])):
        return
    files = {}
    for path in paths:
        if (wanted and not _mentions(path, wanted)) or not (file := read_dag_file(path, deployment.limits)):
            continue
        if not wanted or wanted in (neutral.dag_id for neutral in file.dags):
            files[path] = file
    duplicates = list(find_duplicates([neutral for file in files.values() for neutral in file.dags]))
    for path, file in files.items():
        diagnostics = [*file.diagnostics, *filter(None, map(find_cycle, file.dags))]
        diagnostics += (duplicate for duplicate in duplicates if duplicate.file == str(path))
        try:
            if not any(diagnostic.is_error for diagnostic in diagnostics):
                for dag, neutral in [(build_dag(neutral), neutral) for neutral in file.dags]:
                    namespace[f"dag {dag.dag_id}"] = dag
                    note_source(dag, Source(neutral, loader))
        except DiagnosticError as error:
            diagnostics.append(error.diagnostic)
        _report(diagnostics, path, loader)


def _mentions(path: Path, dag_id: str) -> bool:
    """A worker wants one Dag, and should not pay for parsing the rest."""
    with contextlib.suppress(OSError):
        return dag_id.encode() in path.read_bytes()
    return False


def _report(diagnostics: list[Diagnostic], path: Path, loader: Path) -> None:
    """An error belongs to its YAML file, so that the loader's other Dags go on."""
    if not diagnostics:
        return
    render = Renderer(masker_for()).as_plain_text
    if warnings := [diagnostic for diagnostic in diagnostics if not diagnostic.is_error]:
        log.warning("About the YAML Dags:\n%s", render(warnings))
    if errors := [diagnostic for diagnostic in diagnostics if diagnostic.is_error]:
        text = f"no Dag of `{path.name}` was loaded\n\n{render(errors)}"
        if not reports.add_import_error(str(path), str(loader), text):
            raise InvalidYamlDag(text)
        log.error("%s", text)
