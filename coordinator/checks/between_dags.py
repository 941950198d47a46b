"""Checks the triggers, sensors and assets that tie Dags together.

A Dag or an asset that is simply absent may live in another bundle or deployment, so only a typo is a finding.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from coordinator.checks.literals import violations
from coordinator.checks.names import is_typo_hint, task_meant, uncertain
from coordinator.model.dag import Dag
from coordinator.model.diagnostics import Code, Diagnostic, Related
from coordinator.model.facts import AssetMention, DagLink, Mention
from coordinator.model.wording import Suggestion, did_you_mean, is_typo


def check_between_dags(dags: Sequence[Dag]) -> Iterator[Diagnostic]:
    by_id = {dag.dag_id: dag for dag in reversed(dags)}
    outlets = (outlet for dag in dags for facts in dag.facts.tasks.values() for outlet in facts.outlets)
    produced = {identifier: outlet for outlet in outlets for identifier in outlet.identifiers}
    for dag in dags:
        for task_id, facts in dag.facts.tasks.items():
            found = _check_link(dag, facts.link, by_id) if facts.link else ()
            yield from (replace(diagnostic, dag_id=dag.dag_id, task_id=task_id) for diagnostic in found)
        for asset in dag.facts.awaited_assets:
            yield from _check_asset(dag, asset, produced)


def _check_link(dag: Dag, link: DagLink, dags: Mapping[str, Dag]) -> Iterator[Diagnostic]:
    name = link.dag_id.name
    if other := dags.get(name):
        yield from _check_ids(link.task_ids, other.tasks, "task", other)
        yield from _check_ids(link.group_ids, other.facts.group_roots, "task group", other)
        yield from _check_conf(link, other)
    elif meant := next((dag_id for dag_id in dags if dag_id != dag.dag_id and is_typo(name, dag_id)), None):
        hint = Suggestion.of(f"did you mean `{meant}`?", name, meant)
        message = f"no Dag `{name}` was loaded"
        yield Diagnostic(Code.MISSPELT_DAG_ID, message, link.dag_id.location, hint, related=_at(dags[meant]))


def _check_ids(ids: tuple[Mention, ...], known: Collection[str], what: str, other: Dag) -> Iterator[Diagnostic]:
    """The Dag as it is deployed may have more tasks than it has here."""
    for id_ in ids:
        if id_.name not in known and (hint := task_meant(id_.name, known)):
            message = f"the Dag `{other.dag_id}` has no {what} `{id_.name}`"
            yield Diagnostic(Code.UNKNOWN_EXTERNAL_TASK, message, id_.location, hint, related=_at(other))


def _check_conf(link: DagLink, other: Dag) -> Iterator[Diagnostic]:
    """A key that is no param is not wrong in itself, since the other Dag can read `dag_run.conf`."""
    if link.conf is None:
        return
    given = {key.name for key, _ in link.conf}
    declared = dict.fromkeys([*other.params, *other.param_schemas])
    absent = [name for name in declared if name not in given]
    for key, value in link.conf:
        if key.name not in declared and is_typo_hint(hint := did_you_mean(key.name, absent)):
            assert isinstance(hint, Suggestion)
            absent.remove(hint.new)
            message = f"the Dag `{other.dag_id}` has no param `{key.name}`"
            yield Diagnostic(Code.CONF_MISMATCH, message, key.location, uncertain(hint), related=_at(other))
        schema = True if value is None else other.param_schemas.get(key.name, True)
        for wrong in violations(key.name, value, schema, is_param=True):
            message = f"the param `{key.name}{wrong.steps}` of the Dag `{other.dag_id}` {wrong.problem}"
            yield Diagnostic(Code.CONF_MISMATCH, message, key.location, uncertain(wrong.hint), related=_at(other))
    for name in (name for name in absent if name not in other.params):
        message = f"`conf` lacks the param `{name}`, for which the Dag `{other.dag_id}` has no default"
        yield Diagnostic(Code.CONF_MISMATCH, message, link.dag_id.location, related=_at(other))


def _check_asset(dag: Dag, asset: AssetMention, produced: Mapping[str, AssetMention]) -> Iterator[Diagnostic]:
    if not produced.keys().isdisjoint(asset.identifiers):
        return
    # A Dag does not mean to wait for what it updates itself, or to wait for one asset twice.
    own = [*dag.facts.awaited_assets, *(outlet for facts in dag.facts.tasks.values() for outlet in facts.outlets)]
    candidates = produced.keys() - {identifier for other in own for identifier in other.identifiers}
    for name in asset.identifiers:
        if meant := min((candidate for candidate in candidates if is_typo(name, candidate)), default=None):
            message = f"the Dag `{dag.dag_id}` waits for the asset `{name}`, which no loaded task updates"
            hint = Suggestion.of(f"did you mean `{meant}`?", name, meant)
            related = (Related("producer", produced[meant].written.location),)
            yield Diagnostic(Code.MISSPELT_ASSET, message, asset.written.location, hint, dag.dag_id, related=related)
            return


def _at(other: Dag) -> tuple[Related, ...]:
    return (Related("dag", other.location),)
