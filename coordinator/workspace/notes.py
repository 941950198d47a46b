"""Gives diagnostics what only the whole project knows: its policy, its secrets, and which files were not imported."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from coordinator.checks.policy import apply_policy
from coordinator.model.contract import Route
from coordinator.model.dag import Kind
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import Masker
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config
from coordinator.readers.config.queues import stubs_taken_over
from coordinator.readers.files import Files
from coordinator.workspace.bundle_loader import BundleLoad
from coordinator.workspace.checked import FoundDag


def apply_policy_and_mask(
    diagnostics: Iterable[Diagnostic],
    config: Config,
    dags: Mapping[str, FoundDag],
    loads: Sequence[BundleLoad],
    files: Files,
) -> list[Diagnostic]:
    notes = {load.bundle.name: load.plan.skipped_files_note for load in loads}
    kept = []
    for diagnostic in apply_policy(diagnostics, config.codes, files.lines):
        if diagnostic.code is Code.UNRESOLVED_HANDLER and diagnostic.dag_id and diagnostic.task_id:
            found = dags[diagnostic.dag_id]
            route = config.routes.get(found.dag.tasks[diagnostic.task_id].queue, Route())
            if note := notes.get(route.bundle or found.bundle.name):
                diagnostic = replace(diagnostic, notes=(*diagnostic.notes, note))
        kept.append(diagnostic)
    stubs = (task for found in dags.values() for task in found.dag.tasks.values() if task.kind is Kind.STUB)
    ours = next((stub for stub in stubs if not config.routes.get(stub.queue, Route()).foreign_classpath), None)
    if ours and (taken_over := stubs_taken_over(ours.location)):
        kept.append(taken_over)
    return without_project_secrets(kept, config)


def without_project_secrets(diagnostics: list[Diagnostic], config: Config) -> list[Diagnostic]:
    """Whoever shows them knows the secrets of the real environment, but may not know those in the project's files."""
    variables = config.airflow_environment | config.dotenv
    if not variables:
        return diagnostics
    masker = masker_for(variables)
    return [_masked(diagnostic, masker) for diagnostic in diagnostics]


def _masked(diagnostic: Diagnostic, masker: Masker) -> Diagnostic:
    return replace(
        diagnostic,
        message=masker.mask(diagnostic.message),
        hint=diagnostic.hint and masker.mask(diagnostic.hint),
        notes=tuple(map(masker.mask, diagnostic.notes)),
    )
