"""The hosts of one run. A Python host imports only the files that the run's Dag needs."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import msgspec

from coordinator.hosts.bundle_hosts import BundleHosts
from coordinator.hosts.host import Host
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.hosts.plan import host_for, why_unfit
from coordinator.model.binding import wanted_ids
from coordinator.model.contract import Contract
from coordinator.model.dag import Dag, Kind
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.wording import listed
from coordinator.workspace.checked import CheckedDag

if TYPE_CHECKING:
    from coordinator.hosts.in_process.host import InProcessHosts

_Key = tuple[str, HostSpec]
"""The name of a bundle, and one of its hosts."""


class DagHosts(msgspec.Struct, frozen=True):
    handlers: dict[str, Host]
    """By the task id of each stub that has a handler."""
    airflow: Host | None
    """The one that runs its operators and callbacks."""
    errors: list[Diagnostic]
    """Why the hosts cannot run the Dag as it was checked."""


@contextlib.contextmanager
def borrow_hosts(
    checked: CheckedDag, keepers: Mapping[str, BundleHosts], in_process: "InProcessHosts | None" = None
) -> Iterator[DagHosts]:
    """All of them start now, side by side, so that the run keeps the code that it started with."""
    if checked.doubts:
        yield DagHosts({}, None, list(_doubts_explained(checked)))
        return
    served = _handler_hosts(checked)
    airflow_spec = airflow_host_for(checked) if _needs_airflow(checked.dag) else None
    airflow_key = (checked.bundle.name, airflow_spec) if airflow_spec else None
    keys = [*served, *filter(None, [airflow_key])]
    here = {
        key: host for key in keys if in_process and (host := in_process.host(key[1], checked.dag, declaring(checked)))
    }
    keys = [key for key in keys if key not in here]
    for bundle, spec in keys:
        keepers[bundle].start([spec])
    with contextlib.ExitStack() as stack:
        hosts = {(bundle, spec): stack.enter_context(keepers[bundle].borrow([spec]))[0] for bundle, spec in keys}
        hosts |= here
        by_task: dict[str, Host] = {}
        errors = []
        for key, task_ids in served.items():
            by_task |= dict.fromkeys(task_ids, hosts[key])
            errors += [] if key in here else _differences(checked, key, task_ids, hosts[key].contract)
        airflow = hosts[airflow_key] if airflow_key else None
        if airflow and checked.record:
            errors += (diagnostic for diagnostic in airflow.contract.diagnostics if diagnostic.is_error)
        yield DagHosts(by_task, airflow, errors)


def declaring(checked: CheckedDag) -> list[str]:
    """The modules whose own code makes the Dag or declares its handlers. Its hosts' files may only import them."""
    made_by = [checked.record.export.made_by[checked.dag.dag_id]] if checked.record else []
    return [*made_by, *(handler.location.file for handler in checked.handlers.values())]


def _handler_hosts(checked: CheckedDag) -> dict[_Key, list[str]]:
    """Each host, with the ids of the stubs that it serves."""
    by_name: dict[tuple[str, str], list[str]] = {}
    for task_id, handler in checked.handlers.items():
        by_name.setdefault((handler.bundle, handler.host), []).append(task_id)
    served: dict[_Key, list[str]] = {}
    for (bundle, _), task_ids in by_name.items():
        spec = host_for(checked.hosts[task_ids[0]], (checked.handlers[task_id] for task_id in task_ids))
        served[bundle, spec] = task_ids
    return served


def airflow_host_for(checked: CheckedDag, others: Sequence[CheckedDag] = ()) -> PythonHostSpec | None:
    """One that imports only these Dags' files. The process that described one file may still be there."""
    spec = checked.airflow_host
    files = {each.loaded_by for each in (checked, *others) if each.loaded_by}
    return spec.narrowed(files) if spec and checked.loaded_by else spec


def _doubts_explained(checked: CheckedDag) -> Iterator[Diagnostic]:
    stubs_of: dict[Diagnostic, list[str]] = {}
    for task_id, failures in checked.doubts.items():
        for failure in failures:
            stubs_of.setdefault(failure, []).append(task_id)
    for failure, task_ids in stubs_of.items():
        note = f"it may hold the handler for {listed(task_ids)}, so the Dag is not run with any other"
        yield replace(failure, notes=(*failure.notes, note))


def _needs_airflow(dag: Dag) -> bool:
    has_work = any(task.kind is Kind.OPERATOR or task.callbacks for task in dag.tasks.values())
    needs_runner = any(rules.needs_task_runner for rules in dag.run_rules.tasks.values()) if dag.run_rules else False
    return has_work or needs_runner or dag.has_intervals or bool(dag.callbacks)


def _differences(checked: CheckedDag, key: _Key, task_ids: list[str], started: Contract) -> list[Diagnostic]:
    """How a host that has started differs from what the Dag was checked against."""
    bundle, spec = key
    handlers = [checked.handlers[task_id] for task_id in task_ids]
    stubs = [task for task_id in task_ids if (task := checked.dag.tasks.get(task_id))]
    wanted = {
        *(handler.id for handler in handlers),
        *(each for stub in stubs for each in wanted_ids(checked.dag, stub)),
    }
    return why_unfit(started, spec, handlers, wanted, checked.saved.get((bundle, spec.name)))
