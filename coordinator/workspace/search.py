"""Loads what one Dag needs and little else, so that running it does not build or import everything.

A file's text is only a hint. Whenever the likely files leave something missing, the search widens, in the end to
the whole project. `check` never searches: it loads everything.
"""

from collections.abc import Sequence

from coordinator.checks.binding import HandlerIndex
from coordinator.model.contract import Routes
from coordinator.model.dag import Kind, Task
from coordinator.readers.bundles.mentions import COMPUTED_HANDLER_IDS, UNSEEN_REGISTRATIONS, any_word
from coordinator.workspace.bundle_loader import BundleLoad, Part
from coordinator.workspace.checked import FoundDag


def load_part(loads: Sequence[BundleLoad], part: Part) -> None:
    """In all the bundles, side by side."""
    for load in loads:
        load.start(part)
    for load in loads:
        load.finish(part)


def index_of(loads: Sequence[BundleLoad], routes: Routes) -> HandlerIndex:
    handlers = (handler for load in loads for handler in load.found.handlers)
    return HandlerIndex(handlers, routes, ((load.bundle.name, d) for load in loads for d in load.found.diagnostics))


def load_for_dag(loads: Sequence[BundleLoad], dag_id: str, routes: Routes) -> None:
    its_id = any_word([dag_id])
    for part in (Part(yaml=its_id, python=its_id), Part(yaml=True, python=True)):
        load_part(loads, part)
        for found in (found for load in loads for found in load.found.dags if found.dag.dag_id == dag_id):
            _load_handlers(loads, found, routes)
            return


def _load_handlers(loads: Sequence[BundleLoad], found: FoundDag, routes: Routes) -> None:
    dag, index = found.dag, index_of(loads, routes)
    stubs = [task for task in dag.tasks.values() if task.kind is Kind.STUB and not index.route(task).foreign_classpath]
    bundles = {index.route(stub).bundle or found.bundle.name for stub in stubs}
    routed_to = [load for load in loads if load.bundle.name in bundles]

    def lacking(*, count_named: bool) -> list[Task]:
        """The stubs for which nothing has been found yet, or with `count_named` false nothing of their very own."""
        index, left = index_of(routed_to, routes), []
        for stub in stubs:
            bundle = index.route(stub).bundle or found.bundle.name
            match = index.match(bundle, dag.dag_id, stub.task_id, dag.handler_name(stub) if count_named else "")
            if not match.handler and not match.errors:
                left.append(stub)
        return left

    load_part(routed_to, Part(python=UNSEEN_REGISTRATIONS, other_hosts=any_word([dag.dag_id])))
    if not (left := lacking(count_named=False)):
        return
    names = any_word({name for stub in left for name in (stub.task_id, dag.handler_name(stub))})
    load_part(routed_to, Part(python=names, other_hosts=names))
    # A handler for the exact task wins over a named one, and its file may mention neither id.
    if lacking(count_named=False):
        load_part(routed_to, Part(python=COMPUTED_HANDLER_IDS))
    for part in (Part(python=True), Part(other_hosts=True)):
        if lacking(count_named=True):
            load_part(loads, part)
