"""Keeps a workspace in step with its files, and gives a command a round after each edit."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from coordinator.bundles.scan import MANIFEST_NAMES
from coordinator.cli.reports import Report, announce, emit
from coordinator.config.load import Config
from coordinator.diagnostics import Code, DiagnosticError
from coordinator.hosts.snapshots import Snapshot, snapshot, walk
from coordinator.workspace import Inventory, Workspace

_QUIET_MILLISECONDS = 20
"""A save takes several writes, and is taken to be over after this long without one."""


@dataclass(frozen=True)
class Round:
    config: Config
    inventory: Inventory
    files: Snapshot
    edited: set[str]
    """The files that changed since the round before, apart from what that round's builds and tasks wrote."""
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
        self._code_files: set[str] = set()
        self._code_suffixes = {".py"}
        self._last: Report | None = None
        self._failure: Report | None = None

    def follow(self, answer: Answer) -> int:
        """Until Ctrl-C. Returns the status of the last round."""
        with contextlib.suppress(KeyboardInterrupt), self._stack:
            self._roots = _roots_of(self._configure())
            seen = snapshot(self._roots)
            edited: set[str] = set()
            is_echo = False
            while True:
                roots, before = self._roots, seen
                report = self._round(answer, before, edited)
                seen = snapshot(roots)
                written = _differences(before, seen)
                if self._roots != roots:
                    seen = snapshot(self._roots)
                if report:
                    self._show(report)
                # A build or a task may have written these, so only code counts as edited. The rest get one more look.
                edited = {path for path in written if path in before and self._is_code(path)}
                is_echo = bool(written) and not edited and not is_echo
                if not edited and not is_echo:
                    before, seen = seen, _wait_for_change(self._roots, seen)
                    edited = _differences(before, seen)
        return self._last.status if self._last else 1

    def _round(self, answer: Answer, files: Snapshot, edited: set[str]) -> Report | None:
        try:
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
            has_edited_code = any(map(self._is_code, edited))
            # After a failure, the answer must be given again even if it is what it was before.
            if self._failure:
                self._failure, edited, has_edited_code = None, set(files), True
            return answer(Round(config, inventory, files, edited, has_edited_code))
        except DiagnosticError as error:
            earlier, self._failure = self._failure, Report.of_error(error, self._on_error)
            return None if self._failure == earlier else self._failure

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


def _differences(before: Snapshot, after: Snapshot) -> set[str]:
    return {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}


def _wait_for_change(roots: list[Path], seen: Snapshot) -> Snapshot:
    """Folders are watched one by one, so that `node_modules` and the like use none of the system's watches."""
    import watchfiles

    now = seen
    while now == seen:
        folders = {folder for folder, _ in walk(roots)}
        folders |= {str(Path(file).resolve().parent) for file in seen if os.path.islink(file)}  # noqa: PTH114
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
                is_quiet = not next(events) and snapshot(roots) == seen
                if is_quiet and folders >= {folder for folder, _ in walk(roots)}:
                    next(filter(None, events))
        except (OSError, RuntimeError) as error:
            hint = "set WATCHFILES_FORCE_POLLING=1"
            raise DiagnosticError(Code.USAGE, f"cannot watch the bundles: {error}", hint=hint) from None
        now = snapshot(roots)
    return now
