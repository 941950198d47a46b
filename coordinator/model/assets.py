"""Assets, the events that say one was updated, and the conditions on which a Dag waits for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec


@dataclass(frozen=True, slots=True)
class Asset:
    name: str
    uri: str
    group: str = "asset"
    extra: dict[str, Any] = field(default_factory=dict)


class EventSource(msgspec.Struct, frozen=True):
    """The task instance that updated an asset."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    iteration: int = 0


class AssetEvent(msgspec.Struct, frozen=True):
    asset: Asset
    extra: dict[str, Any] = msgspec.field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    """The names of the aliases through which it was emitted."""
    partition_key: str | None = None
    source: EventSource | None = None
    """None for an event that was supplied to a run."""
    timestamp: float = 0.0
    number: int = 0
    """The store's own key, which grows with each event."""


class AssetCondition(msgspec.Struct, frozen=True):
    """One asset, by its name, its URI or both; one alias; or any or all of its `parts`."""

    kind: Literal["asset", "alias", "any", "all"]
    name: str | None = None
    uri: str | None = None
    parts: tuple["AssetCondition", ...] = ()

    def concerns(self, event: AssetEvent) -> bool:
        if self.kind == "asset":
            return self.name in (None, event.asset.name) and self.uri in (None, event.asset.uri)
        if self.kind == "alias":
            return self.name in event.aliases
        return any(part.concerns(event) for part in self.parts)

    def is_met(self, events: Sequence[AssetEvent]) -> bool:
        if self.kind == "all":
            return bool(self.parts) and all(part.is_met(events) for part in self.parts)
        if self.kind == "any":
            return any(part.is_met(events) for part in self.parts)
        return any(map(self.concerns, events))
