"""The asset events of all runs, how far each Dag has consumed them, and what tasks have noted about assets."""

import msgspec
from msgspec.structs import replace

from coordinator.model.assets import AssetEvent
from coordinator.runner.store.database import Database

_EVENT = msgspec.json.Decoder(AssetEvent)


class AssetEvents:
    """Events are written with their task's success, by `RunRecord.save`, and pruned with its run."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[AssetEvent]:
        """Oldest first, as in each method."""
        return self._select("")

    def of_run(self, number: int) -> list[AssetEvent]:
        return self._select("WHERE run = ?", number)

    def unconsumed(self, dag_id: str) -> list[AssetEvent]:
        """Those of any asset that came after the last one which a run of this Dag consumed."""
        return self._select(
            "WHERE number > coalesce((SELECT last_event FROM asset_cursors WHERE dag_id = ?), 0)", dag_id
        )

    def state(self, asset: str, key: str) -> str | None:
        rows = self._database.query("SELECT value FROM asset_state WHERE asset = ? AND key = ?", asset, key)
        return rows[0][0] if rows else None

    def set_state(self, asset: str, key: str | None, value: str | None) -> None:
        """With no key, forget all that was noted about the asset."""
        if key is None:
            self._database.write(("DELETE FROM asset_state WHERE asset = ?", [(asset,)]))
        else:
            self._database.write(("INSERT OR REPLACE INTO asset_state VALUES (?, ?, ?)", [(asset, key, value)]))

    def _select(self, condition: str, *values: object) -> list[AssetEvent]:
        rows = self._database.query(f"SELECT number, document FROM asset_events {condition} ORDER BY number", *values)
        return [replace(_EVENT.decode(document), number=number) for number, document in rows]
