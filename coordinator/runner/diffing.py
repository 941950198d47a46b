"""Loads a project as it is and as it was at a commit, and compares the two."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from coordinator.checks.changes.compare import compare
from coordinator.checks.changes.steadying import steadied
from coordinator.checks.policy import apply_policy
from coordinator.hosts.records.loader import Purpose
from coordinator.model.changes import Change, Comparison, Snapshot
from coordinator.model.diagnostics import Code, Diagnostic, Location
from coordinator.model.masking import Masker
from coordinator.readers.config.environment import masker_for
from coordinator.readers.files import DISK
from coordinator.readers.past_tree import Repository
from coordinator.runner.results import presented
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.snapshots import config_in, snapshot_of
from coordinator.workspace.workspace import Workspace


@dataclass(frozen=True)
class DiffResult(Comparison):
    commit: str
    """The one that the working tree was compared with."""


def diff(
    present: Workspace,
    ref: str | None,
    file: Path | None,
    environment: Mapping[str, str],
    announce: Callable[[str], None],
) -> DiffResult:
    """`file` and `environment` are what the workspace's configuration was loaded with."""
    config = present.config
    repository = Repository(config.directory)
    root, commit = repository.root, repository.commit_of(ref)
    with repository.tree_at(commit, config.home / "diff") as tree:
        announce(f"Comparing with {commit[:12]}, whose code is imported too")
        earlier = config_in(tree, root, config, file, environment)
        with (
            ThreadPoolExecutor(1) as thread,
            Workspace(earlier, isolation=present.isolation, announce=announce) as past,
        ):

            def load_both() -> tuple[CheckedProject, CheckedProject]:
                purpose = Purpose.CHECKING if present.has_records else Purpose.COMPARING
                loading = thread.submit(past.load, purpose=purpose)
                now = present.load(purpose=purpose)
                return loading.result(), now

            projects = load_both()
            old, new = snapshot_of(projects[0], (tree, root)), snapshot_of(projects[1])
            if _may_differ_by_chance(projects, old, new):
                again = load_both()
                old, new = _steadied(old, snapshot_of(again[0], (tree, root))), _steadied(new, snapshot_of(again[1]))
    comparison = compare(old, new, datetime.now(UTC))
    maskers = tuple(masker_for(each.variables) for each in (earlier, config))
    found = [*comparison.diagnostics, *_unseen_edits(projects[0], comparison.not_compared, repository, commit)]
    diagnostics = list(apply_policy(found, config.codes, DISK.lines))
    for each in maskers:
        diagnostics = presented(diagnostics, each, config.directory)
    return DiffResult(
        [_masked(change, maskers) for change in comparison.changes],
        comparison.changed_dags,
        comparison.removed_dags,
        comparison.graphs,
        sorted(diagnostics, key=lambda each: each.code is not Code.BREAKING_CHANGE),
        [name.removeprefix(f"{config.directory}/") for name in comparison.not_compared],
        commit,
    )


def _may_differ_by_chance(projects: tuple[CheckedProject, ...], old: Snapshot, new: Snapshot) -> bool:
    """True if a Dag differs whose file read the clock, randomness or the network. Each load imports such a file."""
    dags = (checked for project in projects for checked in project.dags.values())
    varying = {
        each.dag.dag_id
        for each in dags
        if each.record and not each.record.is_reusable and (each.record.varies or each.record.doubt)
    }
    return any(old.dags[i] != new.dags[i] for i in varying & old.dags.keys() & new.dags.keys())


def _steadied(first: Snapshot, second: Snapshot) -> Snapshot:
    dags = {dag_id: steadied(first.dags.get(dag_id, dag), dag) for dag_id, dag in second.dags.items()}
    return msgspec.structs.replace(second, dags=dags)


def _unseen_edits(
    past: CheckedProject, failing: list[str], repository: Repository, commit: str
) -> Iterator[Diagnostic]:
    """An edit cannot be seen in a file that fails on both sides, or that code names by its whole path."""
    prefix, ours = f"{repository.root}/", f"{past.config.home}/"
    read = {path for record in past.records for path in (*record.modules, *record.data_files)}
    from_here = {path for path in read if path.startswith(prefix) and not path.startswith(ours)}
    edited = {prefix + name for name in repository.edited_since(commit)} if from_here or failing else set()
    for path in sorted(edited & {*from_here, *failing}):
        cause = (
            "it loads neither then nor now" if path in failing else "the earlier code reads it from the working tree"
        )
        hint = "`coordinator check` says why" if path in failing else None
        yield Diagnostic(
            Code.INCOMPLETE_CHECK, f"the edits to `{path}` were not compared: {cause}", Location(path), hint
        )


def _masked(change: Change, maskers: tuple[Masker, ...]) -> Change:
    def mask(value: Any) -> Any:
        if isinstance(value, dict):
            return {mask(key): mask(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(mask, value))
        for masker in maskers if isinstance(value, str) else ():
            value = masker.names.redact_inline(masker.mask(value))
        return value

    return replace(change, before=mask(change.before), after=mask(change.after), lines=mask(change.lines))
