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
from coordinator.workspace.checked import CheckedProject
from coordinator.workspace.shelf import WorkspaceShelf
from coordinator.workspace.watch import CONFIRM_AFTER_SECONDS


class Analysis:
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
        self._shelf = WorkspaceShelf(announce, follows_edits=True)
        self._project: CheckedProject | None = None
        self._has_checked = asyncio.Event()
        self._is_out_of_date = asyncio.Event()
        self._is_provisional = False
        self._checking: asyncio.Task[None] | None = None

    def request_check(self) -> None:
        self._is_out_of_date.set()
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._keep_up())

    async def project(self) -> CheckedProject | None:
        """The project as it was last loaded. Only the first check is waited for."""
        await self._has_checked.wait()
        return self._project

    def close(self) -> None:
        self._shelf.close()

    async def _keep_up(self) -> None:
        try:
            while True:
                is_confirming = await self._wait_for_work()
                self._is_out_of_date.clear()
                files = Files(self._unsaved())
                project, self.diagnostics = await asyncio.to_thread(self._check, files, is_confirming)
                self._project = project or self._project
                self._is_provisional = bool(project and project.is_provisional)
                self._has_checked.set()
                self._on_checked()
        except asyncio.CancelledError:
            # The server is ending, and would wait for the thread, which may be waiting for a build.
            self.close()
            raise

    async def _wait_for_work(self) -> bool:
        """Until an edit. A quick answer to a Python edit is confirmed once edits pause, and then this gives True."""
        try:
            async with asyncio.timeout(CONFIRM_AFTER_SECONDS if self._is_provisional else None):
                await self._is_out_of_date.wait()
        except TimeoutError:
            return True
        return False

    def _check(self, files: Files, is_confirming: bool) -> tuple[CheckedProject | None, list[Diagnostic]]:
        try:
            config = load_config(self._config_file, self._folders, directory=self.root)
            with self._shelf.using(config, None, {}) as workspace:
                project = workspace.confirm(files) if is_confirming else workspace.load_quickly(files)
            return project, presented(project.diagnostics, masker_for(config.environment), self.root)
        except DiagnosticError as error:
            failure = error.diagnostic
        except Exception as error:
            # Files change under a check all the time here, and the server must outlive whatever comes of it.
            logging.getLogger(__name__).exception("The check failed")
            failure = Diagnostic(Code.HOST_FAILED, f"the project could not be checked: {error}")
        return None, presented([failure], masker_for(os.environ), self.root)
