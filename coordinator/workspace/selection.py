"""Chooses what to load: everything for a check, and for a run whatever could change its Dag or the Dag's handlers.

A run passes over a file only if the file's record shows that it is of no concern. So it binds as a check does.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future

from coordinator.checks.binding import HandlerIndex
from coordinator.hosts.interrupts import result_of
from coordinator.hosts.records.loader import HostLoad, Purpose
from coordinator.hosts.records.record import FileRecord
from coordinator.model.binding import wanted_ids
from coordinator.model.contract import HandlerId, Route, Routes
from coordinator.model.dag import Kind
from coordinator.model.diagnostics import Code
from coordinator.readers.bundles.discovery import looks_like_dag
from coordinator.workspace.bundle_loader import BundleLoad
from coordinator.workspace.checked import BundleContents

Contents = dict[str, BundleContents]
"""By the name of each bundle."""


def load_everything(loads: Sequence[BundleLoad], purpose: Purpose = Purpose.CHECKING) -> Contents:
    started = [load.start_hosts(_always, purpose, with_commands=purpose is not Purpose.FINDING) for load in loads]
    for load in loads:
        load.read_yaml()
    _wait_for(started)
    return {load.bundle.name: load.contents() for load in loads}


def load_for_dag(loads: Sequence[BundleLoad], dag_id: str, routes: Routes) -> Contents:
    """If there is no such Dag, or a stub has no handler, the rest is loaded too, since it may explain why."""
    concern = _Concern(dag_id)
    started = [load.start_hosts(concern.may_make_dag, Purpose.FINDING, with_commands=False) for load in loads]
    for load in loads:
        load.read_yaml(dag_id)
    _wait_for(started)
    contents = {load.bundle.name: load.contents(concern.matters) for load in loads}
    if not any(found.dag.dag_id == dag_id for each in contents.values() for found in each.dags):
        contents = load_everything(loads, Purpose.FINDING)
    found = next((found for each in contents.values() for found in each.dags if found.dag.dag_id == dag_id), None)
    if found is None:
        return contents
    for stub in (task for task in found.dag.tasks.values() if task.kind is Kind.STUB):
        if not (route := routes.get(stub.queue, Route())).foreign_classpath:
            concern.wanted.setdefault(route.bundle or found.bundle.name, set()).update(wanted_ids(found.dag, stub))
    routed_to = [load for load in loads if load.bundle.name in concern.wanted]
    _wait_for([load.start_hosts(concern.may_have_handler, Purpose.BINDING, with_commands=True) for load in routed_to])
    contents = {load.bundle.name: load.contents(concern.matters) for load in loads}
    bindings = index_of(contents, routes).bind(found.dag, found.bundle.name)
    if any(diagnostic.code is Code.UNRESOLVED_HANDLER for diagnostic in bindings.diagnostics):
        _wait_for([load.start_hosts(_always, Purpose.CHECKING, with_commands=True) for load in loads])
        return {load.bundle.name: load.contents() for load in loads}
    return contents


def index_of(contents: Contents, routes: Routes) -> HandlerIndex:
    handlers = (handler for each in contents.values() for handler in each.handlers)
    return HandlerIndex(handlers, routes, ((name, d) for name, each in contents.items() for d in each.diagnostics))


class _Concern:
    """Which files concern one Dag."""

    def __init__(self, dag_id: str) -> None:
        self._dag_id = dag_id
        self.wanted: dict[str, set[HandlerId]] = {}
        """By bundle, the ids of the handlers that could serve its stubs."""

    def may_make_dag(self, host: HostLoad, file: str, record: FileRecord | None) -> bool:
        """Even a record that cannot be reused tells which Dags a file makes, so that no run waits for a slow one."""
        return self._dag_id in record.dag_ids if record else looks_like_dag(file) or not host.plan.options.safe_mode

    def may_have_handler(self, host: HostLoad, file: str, record: FileRecord | None) -> bool:
        if record and record.is_reusable:
            return self.matters(host, record)
        return record is None or bool(record.handler_ids) or host.discovery.may_register(file)

    def matters(self, host: HostLoad, record: FileRecord) -> bool:
        if self._dag_id in record.dag_ids:
            return True
        if (wanted := self.wanted.get(host.plan.name)) is None:
            return False
        if any(each.dag_id == self._dag_id or each in wanted for each in record.handler_ids):
            return True
        return record.has_failed and host.discovery.may_register(record.file)


def _always(host: HostLoad, file: str, record: FileRecord | None) -> bool:
    return True


def _wait_for(started: Iterable[list[Future[None]]]) -> None:
    for futures in started:
        for future in futures:
            result_of(future)
