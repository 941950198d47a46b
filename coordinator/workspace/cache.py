"""Keeps a project's workspace for as long as its configuration stays the same."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.config.load import Config
from coordinator.workspace.workspace import Workspace


class WorkspaceCache:
    """Holds the workspace that was asked for last. One that is replaced is closed when its users have finished."""

    def __init__(self, announce: Callable[[str], None], follows_edits: bool) -> None:
        self._announce = announce
        self._follows_edits = follows_edits
        self._lock = threading.Lock()
        self._latest: Workspace | None = None
        self._made_for: object = None
        self._users: Counter[Workspace] = Counter()
        """Every workspace that is open."""
        self._is_closed = False

    @contextlib.contextmanager
    def using(self, config: Config, isolation: str | None, versions: Mapping[str, str]) -> Iterator[Workspace]:
        with self._lock:
            if self._is_closed:
                raise DiagnosticError(Code.USAGE, "the project has been closed")
            if self._latest is None or self._made_for != (config, isolation, versions):
                self._latest = Workspace(
                    config,
                    isolation=isolation,
                    announce=self._announce,
                    follows_edits=self._follows_edits,
                    versions=versions,
                )
                self._made_for = config, isolation, versions
            workspace = self._latest
            self._users[workspace] += 1
        try:
            yield workspace
        finally:
            with self._lock:
                self._users[workspace] -= 1
                unused = [each for each, users in self._users.items() if not users and each is not self._latest]
                for each in unused:
                    del self._users[each]
            for each in unused:
                each.close()

    def renew(self) -> None:
        """Have the next user get a new workspace, which fetches the git bundles again."""
        with self._lock:
            self._made_for = None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            workspaces = list(self._users)
        for workspace in workspaces:
            workspace.close()
