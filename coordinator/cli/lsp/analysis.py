"""Checks the project again after each edit, off the thread that talks to the editor."""

import asyncio
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import load_config
from coordinator.readers.files import Files
from coordinator.runner.results import presented
from coordinator.workspace.cache import WorkspaceCache
from coordinator.workspace.checked import CheckedProject


class BackgroundCheck:
    """One check runs at a time. Edits that come meanwhile are answered together by the next."""

    def __init__(
        self,
        root: Path,
        folders: Sequence[Path],
        config_file: Path | None,
        unsaved: Callable[[], dict[Path, bytes]],
        on_checked: Callable[[], None],
        announce: Callable[[str], None],
    ) -> None:
        self.root = root
        self.diagnostics: list[Diagnostic] = []
        self._folders = folders
        self._config_file = config_file
        self._unsaved = unsaved
        self._on_checked = on_checked
        self._workspaces = WorkspaceCache(announce, follows_edits=True)
        self._project: CheckedProject | None = None
        self._has_checked = asyncio.Event()
        self._is_out_of_date = asyncio.Event()
        self._is_typing = False
        self._checking: asyncio.Task[None] | None = None

    def request_check(self, *, is_typing: bool = False) -> None:
        """With `is_typing`, the only change is to unsaved text."""
        self._is_typing = is_typing and (self._is_typing or not self._is_out_of_date.is_set())
        self._is_out_of_date.set()
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._keep_up())

    async def project(self) -> CheckedProject | None:
        """The project as it was last loaded. Only the first check is waited for."""
        await self._has_checked.wait()
        return self._project

    def close(self) -> None:
        self._workspaces.close()

    async def _keep_up(self) -> None:
        try:
            while True:
                await self._is_out_of_date.wait()
                self._is_out_of_date.clear()
                files = Files(self._unsaved())
                project, self.diagnostics = await asyncio.to_thread(self._check, files, self._is_typing)
                self._project = project or self._project
                self._has_checked.set()
                self._on_checked()
        except asyncio.CancelledError:
            # The server is ending, and would wait for the thread, which may be waiting for a build.
            self.close()
            raise

    def _check(self, files: Files, is_typing: bool) -> tuple[CheckedProject | None, list[Diagnostic]]:
        try:
            config = load_config(self._config_file, self._folders, directory=self.root)
            with self._workspaces.using(config, None, {}) as workspace:
                project = workspace.load_for_editing(files, is_typing=is_typing)
            return project, presented(project.diagnostics, masker_for(config.variables), self.root)
        except DiagnosticError as error:
            failure = error.diagnostic
        except Exception as error:
            # Files change under a check all the time here, and the server must outlive whatever comes of it.
            logging.getLogger(__name__).exception("The check failed")
            failure = Diagnostic(Code.HOST_FAILED, f"the project could not be checked: {error}")
        return None, presented([failure], masker_for(os.environ), self.root)
