"""The little of Airflow's REST API that the cluster's users need."""

import json
import urllib.request
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

_PAGE = 100


class Api:
    """Raises OSError if the server does not answer, or refuses."""

    def __init__(self, url: str, password: str) -> None:
        self.url = url
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._headers = {"Content-Type": "application/json", "Accept": "application/json"}
        token = self._send("POST", "auth/token", {"username": "admin", "password": password})["access_token"]
        self._headers["Authorization"] = f"Bearer {token}"

    def call(self, path: str, body: object = None, method: str | None = None) -> Any:
        return self._send(method or ("GET" if body is None else "POST"), f"api/v2/{path}", body)

    def every(self, path: str, key: str) -> list[Any]:
        """All the pages of a collection."""
        items: list[Any] = []
        while len(page := self.call(f"{path}?limit={_PAGE}&offset={len(items)}")[key]) == _PAGE:
            items += page
        return [*items, *page]

    def trigger(self, dag_id: str) -> str:
        """The path of the new run."""
        run = self.call(f"dags/{quote(dag_id)}/dagRuns", {"logical_date": datetime.now(UTC).isoformat()})
        return f"dags/{quote(dag_id)}/dagRuns/{quote(run['dag_run_id'])}"

    def verdict(self, run: str) -> str | None:
        """None until the run has ended."""
        state: str = self.call(run)["state"]
        return state if state in ("success", "failed") else None

    def instances(self, run: str) -> list[Any]:
        return self.every(f"{run}/taskInstances", "task_instances")

    def _send(self, method: str, path: str, body: object) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/{path}", data, self._headers, method=method)
        with self._opener.open(request, timeout=120) as response:
            return json.load(response)
