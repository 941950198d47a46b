"""Answers what Airflow's task runner asks about assets, and turns a task's outlets into events."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from coordinator.airflow.compat.comms import Body, error_reply, fitted
from coordinator.airflow.dags.run_rules import assets_in
from coordinator.airflow.in_host.questions import ask
from coordinator.hosts import airflow_messages
from coordinator.model.assets import Asset, AssetCondition, AssetEvent
from handler_sdk._extension import Channel


def triggering_event(event: AssetEvent) -> Body:
    """An event as `triggering_asset_events` holds it."""
    asset = {"name": event.asset.name, "uri": event.asset.uri, "extra": event.asset.extra}
    fields = _event_fields(event) | {"asset": asset, "source_aliases": [{"name": name} for name in event.aliases]}
    return fitted("AssetEventDagRunReference", fields)


class AssetAnswers:
    def __init__(self, channel: Channel, task: Any) -> None:
        self._channel = channel
        self._task = task

    def _validate_inlets_and_outlets(self, message: Body) -> Body:
        return {"type": "InactiveAssetsResult", "inactive_assets": []}

    def note_success(self, message: Body) -> None:
        if outlets := message["task_outlets"]:
            notes = message["outlet_events"] or []
            events = [*self._direct_events(outlets, notes), *_alias_events(outlets, notes)]
            ask(self._channel, airflow_messages.EmitAssetEvents(events))

    def _get_asset_by_name(self, message: Body) -> Body:
        if asset := self._find(message):
            return {"type": "AssetResult", **asdict(asset)}
        return error_reply("ASSET_NOT_FOUND", _not_found(message))

    _get_asset_by_uri = _get_asset_by_name

    def _get_assets_by_alias(self, message: Body) -> Body:
        events = self._events(AssetCondition("alias", message["alias_name"]))
        assets = {event.asset.uri: asdict(event.asset) for event in events}
        return {"type": "AssetsByAliasResult", "assets": list(assets.values())}

    def _get_asset_event_by_asset(self, message: Body) -> Body:
        return _events_reply(self._events(AssetCondition("asset", message["name"], message["uri"])), message)

    def _get_asset_event_by_asset_alias(self, message: Body) -> Body:
        return _events_reply(self._events(AssetCondition("alias", message["alias_name"])), message)

    def _get_asset_state_store_by_name(self, message: Body) -> Body:
        value = ask(self._channel, airflow_messages.GetAssetState(self._uri(message), message["key"]))
        if value is None:
            return error_reply("ASSET_STORE_NOT_FOUND", f"nothing is stored under `{message['key']}`")
        return {"type": "AssetStateStoreResult", "value": value}

    _get_asset_state_store_by_uri = _get_asset_state_store_by_name

    def _change_state(self, message: Body) -> None:
        ask(self._channel, airflow_messages.SetAssetState(self._uri(message), message.get("key"), message.get("value")))

    _set_asset_state_store_by_name = _set_asset_state_store_by_uri = _change_state
    _delete_asset_state_store_by_name = _delete_asset_state_store_by_uri = _change_state
    _clear_asset_state_store_by_name = _clear_asset_state_store_by_uri = _change_state

    def _direct_events(self, outlets: list[Body], notes: list[Body]) -> Iterator[AssetEvent]:
        """Each outlet is updated, whether or not the task noted an extra for it."""
        for outlet in (outlet for outlet in outlets if outlet["type"] != "AssetAlias"):
            if not (asset := self._find(outlet)):
                ask(self._channel, airflow_messages.Ignored(f"an outlet is not updated: {_not_found(outlet)}"))
                continue
            key = {"name": asset.name, "uri": asset.uri}
            own = [note for note in notes if note["dest_asset_key"] == key and "source_alias_name" not in note]
            for note in own or [{"extra": {}}]:
                yield AssetEvent(asset, note["extra"], partition_key=note.get("partition_key"))

    def _find(self, wanted: Body) -> Asset | None:
        name, uri = wanted.get("name"), wanted.get("uri")
        for asset in assets_in([*self._task.outlets, *self._task.inlets] if self._task else ()):
            if name in (None, asset.name) and uri in (None, asset.uri):
                return asset
        found: Asset | None = ask(self._channel, airflow_messages.FindAsset(name, uri), Asset | None)
        return found

    def _uri(self, message: Body) -> str:
        if not (asset := self._find(message)):
            raise ValueError(_not_found(message))
        return asset.uri

    def _events(self, condition: AssetCondition) -> list[AssetEvent]:
        return list(ask(self._channel, airflow_messages.FindAssetEvents(condition), list[AssetEvent]))


def _alias_events(outlets: list[Body], notes: list[Body]) -> list[AssetEvent]:
    """The same update through several aliases is one event."""
    declared = {outlet["name"] for outlet in outlets if outlet["type"] == "AssetAlias"}
    updates: list[tuple[Asset, Body]] = []
    aliases: list[set[str]] = []
    for note in (note for note in notes if note.get("source_alias_name") in declared):
        update = Asset(**note["dest_asset_key"], extra=note.get("dest_asset_extra") or {}), note["extra"]
        if update not in updates:
            updates.append(update)
            aliases.append(set())
        aliases[updates.index(update)].add(note["source_alias_name"])
    return [AssetEvent(*update, tuple(sorted(names))) for update, names in zip(updates, aliases, strict=True)]


def _events_reply(events: list[AssetEvent], message: Body) -> Body:
    events = [event for event in events if _passes_filters(event, message)]
    ordered = events if message.get("ascending", True) else events[::-1]
    replies = (
        _event_fields(event) | {"id": event.number, "asset": asdict(event.asset), "created_dagruns": []}
        for event in ordered[: message.get("limit") or None]
    )
    return {"type": "AssetEventsResult", "asset_events": [fitted("AssetEventResponse", reply) for reply in replies]}


def _passes_filters(event: AssetEvent, message: Body) -> bool:
    """The filters came with different releases. As on Airflow, one on the extra matches only text."""
    after, before, pattern = (message.get(name) for name in ("after", "before", "partition_key_regexp_pattern"))
    return (
        (not after or event.timestamp >= after.timestamp())
        and (not before or event.timestamp <= before.timestamp())
        and all(event.extra.get(key) == text for key, text in (message.get("extra") or {}).items())
        and message.get("partition_key") in (None, event.partition_key)
        and (not pattern or (event.partition_key is not None and bool(re.search(pattern, event.partition_key))))
    )


def _event_fields(event: AssetEvent) -> Body:
    names = ("dag_id", "run_id", "task_id", "map_index")
    source = {f"source_{name}": getattr(event.source, name, None) for name in names}
    return {"extra": event.extra, "timestamp": event.timestamp, "partition_key": event.partition_key, **source}


def _not_found(wanted: Body) -> str:
    return f"no Dag defines the asset `{wanted.get('name') or wanted.get('uri')}`"
