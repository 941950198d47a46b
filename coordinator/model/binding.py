"""Which handler serves a stub. Every command, the editor and Airflow ask here."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from coordinator.model.contract import Handler, HandlerId
from coordinator.model.dag import Dag, Task
from coordinator.model.diagnostics import Code, Diagnostic, Related


def ids_serving(dag_id: str, task_id: str, name: str) -> tuple[HandlerId, HandlerId]:
    """The ids that a stub's handler may have. The first that a bundle has wins, even if it is broken."""
    return HandlerId(dag_id, task_id), HandlerId(None, name)


def wanted_ids(dag: Dag, stub: Task) -> tuple[HandlerId, HandlerId]:
    return ids_serving(dag.dag_id, stub.task_id, dag.handler_name(stub))


class Match(msgspec.Struct, frozen=True):
    """What a bundle has for one stub: its handler, or the errors of the one that it would have had, or neither."""

    handler: Handler | None = None
    errors: tuple[Diagnostic, ...] = ()
    doubts: tuple[Diagnostic, ...] = ()
    """The failures of files and hosts that may hold a handler that would win. The stub must not run."""


class HandlerLookup:
    """The handlers of one bundle. `diagnostics` are those of its files and hosts, which explain some absences."""

    def __init__(self, handlers: Iterable[Handler], diagnostics: Iterable[Diagnostic] = ()) -> None:
        self.duplicates: list[Diagnostic] = []
        self._firsts: dict[HandlerId, Handler] = {}
        self._errors: dict[HandlerId | None, list[Diagnostic]] = defaultdict(list)
        for handler in handlers:
            if (first := self._firsts.setdefault(handler.id, handler)) is not handler:
                message = f"{handler.id} has two handlers: {first.location} and {handler.location}"
                related = (Related("first", first.location),)
                error = Diagnostic(Code.DUPLICATE_HANDLER, message, handler.location, "remove one", related=related)
                self.duplicates.append(handler.id.blame(error))
        for diagnostic in (*self.duplicates, *diagnostics):
            if diagnostic.is_error:
                self._errors[HandlerId.blamed_by(diagnostic)].append(diagnostic)

    def match(self, wanted: Sequence[HandlerId]) -> Match:
        """`wanted` is what `ids_serving` gives."""
        for handler_id in wanted:
            if handler_id in self._errors:
                return Match(errors=tuple(self._errors[handler_id]))
            if handler_id in self._firsts:
                doubts = () if handler_id == wanted[0] else self._doubts(wanted)
                return Match(self._firsts[handler_id], doubts=doubts)
        return Match(doubts=self._doubts(wanted))

    def _doubts(self, wanted: Sequence[HandlerId]) -> tuple[Diagnostic, ...]:
        def may_hold(failure: Diagnostic) -> bool:
            return failure.claims is None or any(
                claim.dag_id in (None, each.dag_id) and claim.name in (None, each.name)
                for claim in failure.claims
                for each in wanted
            )

        return tuple(filter(may_hold, self._errors.get(None, ())))
