"""Keeps a workspace in step with its files, and gives a command a round after each edit."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from coordinator.cli.output import Report, announce, emit
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.bundles.scan import MANIFEST_NAMES
from coordinator.readers.bundles.snapshot import Snapshot, snapshot, walk
from coordinator.readers.config.load import Config
from coordinator.workspace.workspace import Inventory, Workspace

_QUIET_MILLISECONDS = 20
"""A save takes several writes, and is taken to be over after this long without one."""


@dataclass(frozen=True)
class Round:
    config: Config
    inventory: Inventory
    files: Snapshot
    edited: set[str]
    """The files that changed since the round before, apart from data that changed while its tasks ran."""
    has_edited_code: bool
    """True if one of them is known to hold Dags, handlers or settings."""


Answer = Callable[[Round], Report | None]
"""Gives None if there is nothing new to say."""


class Watch:
    """`on_error` are the JSON keys of a round whose configuration is broken."""

    def __init__(
        self, configure: Callable[[], Config], isolation: str | None, output_format: str, on_error: dict[str, object]
    ) -> None:
        self._configure = configure
        self._isolation = isolation
        self._output_format = output_format
        self._on_error = on_error
        self._stack = contextlib.ExitStack()
        self._workspace: Workspace | None = None
        self._roots: list[Path] = []
        self._seen: Snapshot = {}
        self._code_files: set[str] = set()
        self._code_suffixes = {".py"}
        self._last: Report | None = None
        self._failure: Report | None = None

    def follow(self, answer: Answer) -> int:
        """Until Ctrl-C. Returns the status of the last round."""
        with contextlib.suppress(KeyboardInterrupt), self._stack:
            self._roots = _roots_of(self._configure())
            self._seen = snapshot(self._roots)
            edited: set[str] = set()
            while True:
                report = self._round(answer, edited)
                # Tasks may write among the files, and must not set off another round by it. So only code counts.
                edited = {file for file in self._look() if self._failure or self._is_code(file)}
                if report:
                    self._show(report)
                while not edited:
                    _wait_for_event(self._roots, self._seen)
                    edited = self._look()
        return self._last.status if self._last else 1

    def _round(self, answer: Answer, edited: set[str]) -> Report | None:
        try:
            config, inventory = self._load()
            # Either a build wrote these, or they are edits that the load may have missed.
            if meanwhile := self._look():
                edited = edited | meanwhile
                config, inventory = self._load()
        except DiagnosticError as error:
            earlier, self._failure = self._failure, Report.of_error(error, self._on_error)
            return None if self._failure == earlier else self._failure
        # After a failure, the answer must be given again even if it is what it was before.
        if self._failure:
            self._failure, edited = None, edited | set(self._seen)
        return answer(Round(config, inventory, self._seen, edited, any(map(self._is_code, edited))))

    def _load(self) -> tuple[Config, Inventory]:
        config = self._configure()
        self._roots = list(dict.fromkeys([*self._roots, *_roots_of(config)]))
        if self._workspace is None or self._workspace.config != config:
            self._stack.close()
            self._workspace = None
            workspace = Workspace(config, isolation=self._isolation, announce=announce, follows_edits=True)
            self._workspace = self._stack.enter_context(workspace)
        inventory = self._workspace.load()
        self._roots = list(dict.fromkeys([*self._roots, *self._workspace.outside_sources]))
        self._code_files |= {str(config.file), *(loaded.dag.location.file for loaded in inventory.dags.values())}
        self._code_suffixes |= {Path(file).suffix for file in {h.location.file for h in inventory.handlers}}
        return config, inventory

    def _look(self) -> set[str]:
        """The files that have changed since the last look."""
        before, now = self._seen, snapshot(self._roots)
        self._seen = now
        return {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}

    def _is_code(self, file: str) -> bool:
        path = Path(file)
        return file in self._code_files or path.name in MANIFEST_NAMES or path.suffix in self._code_suffixes - {""}

    def _show(self, report: Report) -> None:
        self._last = report
        emit(report, self._output_format)
        sys.stdout.flush()
        if report.was_interrupted:
            raise KeyboardInterrupt
        click.secho(f"\n{time.strftime('%H:%M:%S')} Watching for edits. Ctrl-C stops.\n", dim=True, err=True)


def _roots_of(config: Config) -> list[Path]:
    local = [source.origin for source in config.sources if isinstance(source.origin, Path)]
    return [*local, config.file] if config.file else local


def _wait_for_event(roots: list[Path], seen: Snapshot) -> None:
    """Folders are watched one by one, so that `node_modules` and the like use none of the system's watches."""
    import watchfiles

    folders = {folder for folder, _ in walk(roots)}
    folders |= {os.path.dirname(os.path.realpath(file)) for file in seen if os.path.islink(file)}  # noqa: PTH114, PTH120
    # A root may be deleted and made again, as when a branch is switched.
    folders |= {str(next(filter(os.path.isdir, root.parents), root)) for root in roots}
    events = watchfiles.watch(
        *filter(os.path.isdir, folders),
        watch_filter=None,
        recursive=False,
        step=_QUIET_MILLISECONDS,
        rust_timeout=3 * _QUIET_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    )
    try:
        with contextlib.closing(events), contextlib.suppress(FileNotFoundError):
            # The first timeout shows that the watches are set. What came before them is found by looking.
            if not next(events) and snapshot(roots) == seen and folders >= {folder for folder, _ in walk(roots)}:
                next(filter(None, events))
    except (OSError, RuntimeError) as error:
        hint = "set WATCHFILES_FORCE_POLLING=1"
        raise DiagnosticError(Code.USAGE, f"cannot watch the bundles: {error}", hint=hint) from None
