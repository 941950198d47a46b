"""What a bundle's hosts offer together."""

from collections.abc import Sequence

from coordinator.hosts.records.loader import HostLoad
from coordinator.model.binding import HandlerLookup
from coordinator.model.contract import Contract, Handler, HandlerId
from coordinator.model.diagnostics import Diagnostic


class Catalogue:
    """The contracts of a bundle's hosts as one, in which a handler is found without a search."""

    def __init__(self, loads: Sequence[HostLoad], diagnostics: Sequence[Diagnostic]) -> None:
        offers = [load.offer() for load in loads]
        self.loads = {load.spec.name: load for load in loads}
        self.whole = Contract(
            tuple(handler for offer in offers for handler in offer.handlers),
            (*diagnostics, *(diagnostic for offer in offers for diagnostic in offer.diagnostics)),
        )
        self.has_errors = any(diagnostic.is_error for diagnostic in self.whole.diagnostics)
        self._lookup = HandlerLookup(self.whole.handlers, self.whole.diagnostics)

    def handler_for(self, wanted: Sequence[HandlerId]) -> Handler | None:
        """None also if the handler is broken, or if a file that did not load may have the right one."""
        match = self._lookup.match(wanted)
        return None if match.doubts else match.handler

    def why_none(self, wanted: Sequence[HandlerId]) -> Contract:
        match = self._lookup.match(wanted)
        others = [each for each in self.whole.diagnostics if HandlerId.blamed_by(each) is None]
        return Contract(diagnostics=match.errors or match.doubts or tuple(others))
