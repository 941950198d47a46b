"""Which host of a bundle offers each handler."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from coordinator.hosts.daemon.framing import BundleRef
from coordinator.model.contract import Contract, Handler, HandlerId
from coordinator.model.diagnostics import Diagnostic
from coordinator.readers.bundles.snapshot import snapshot


class Catalogue:
    """The contracts of a bundle's hosts as one, in which a handler is found without a search."""

    def __init__(self, contracts: Sequence[Contract], diagnostics: Iterable[Diagnostic]) -> None:
        self.whole = Contract(
            tuple(handler for contract in contracts for handler in contract.handlers),
            (*diagnostics, *(diagnostic for contract in contracts for diagnostic in contract.diagnostics)),
        )
        self._handlers: dict[HandlerId, list[Handler]] = {}
        self._diagnostics: dict[HandlerId | None, list[Diagnostic]] = {}
        for handler in self.whole.handlers:
            self._handlers.setdefault(handler.id, []).append(handler)
        for diagnostic in self.whole.diagnostics:
            self._diagnostics.setdefault(HandlerId.blamed_by(diagnostic), []).append(diagnostic)

    def about(self, wanted: Sequence[HandlerId]) -> Contract:
        """These handlers, with their diagnostics and those that concern no handler."""
        return Contract(
            tuple(handler for key in wanted for handler in self._handlers.get(key, ())),
            tuple(diagnostic for key in (None, *wanted) for diagnostic in self._diagnostics.get(key, ())),
        )

    def first(self, wanted: Sequence[HandlerId]) -> Handler | None:
        """The handler for the first of these ids that the bundle knows, unless it is broken or there are two."""
        for key in wanted:
            handlers = self._handlers.get(key, [])
            if len(handlers) > 1 or any(diagnostic.is_error for diagnostic in self._diagnostics.get(key, ())):
                return None
            if handlers:
                return handlers[0]
        return None


class Place(msgspec.Struct, frozen=True):
    """Where a handler is: the name of its host, and the file that a Python host must import."""

    host: str
    loaded_by: str


class _Stored(msgspec.Struct):
    version: int
    digest: str
    places: list[tuple[HandlerId, Place | None]]
    """None for a handler that is broken or duplicated."""


class RememberedPlaces:
    """Where an earlier process found a bundle's handlers, which spares a task the start of every other host.

    It holds only while no file has changed, and is only a hint: the host that is started says what it has.
    """

    _VERSION = 1

    def __init__(self, folder: Path, bundle: BundleRef) -> None:
        self._file = folder / hashlib.sha256(os.fsencode(bundle.name)).hexdigest()[:32]
        self._digest = hashlib.sha256(repr((bundle, snapshot([Path(bundle.path)]))).encode()).hexdigest()

    def first(self, wanted: Sequence[HandlerId]) -> tuple[HandlerId, Place] | None:
        try:
            stored = msgspec.json.decode(self._file.read_bytes(), type=_Stored)
        except (OSError, msgspec.DecodeError):
            return None
        places = dict(stored.places) if (stored.version, stored.digest) == (self._VERSION, self._digest) else {}
        key = next((key for key in wanted if key in places), None)
        return (key, place) if key and (place := places[key]) else None

    def save(self, catalogue: Catalogue) -> None:
        errors = {HandlerId.blamed_by(error) for error in catalogue.whole.diagnostics if error.is_error}
        places = []
        for key in filter(None, {*errors, *(handler.id for handler in catalogue.whole.handlers)}):
            # A file that failed to load may load next time, and have a handler that wins over a named one.
            handler = None if None in errors and key.dag_id is None else catalogue.first([key])
            places.append((key, Place(handler.host, handler.loaded_by) if handler else None))
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._file.parent, delete=False) as draft:
                draft.write(msgspec.json.encode(_Stored(self._VERSION, self._digest, places)))
            Path(draft.name).replace(self._file)
