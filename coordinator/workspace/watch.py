"""Follows a project's files, and gives a round after each edit."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.bundles.mentions import any_word, file_mentions
from coordinator.readers.bundles.scan import CONTRACT_NAMES, MANIFEST_NAMES
from coordinator.readers.bundles.snapshot import Snapshot, snapshot, walk
from coordinator.readers.config.env_file import ENV_FILE
from coordinator.readers.config.load import Config
from coordinator.workspace.checked import CheckedProject

CONFIRM_AFTER_SECONDS = 1.0
"""How long the edits must pause before a provisional answer is confirmed."""
_SCHEMA_KEY = any_word(["$schema"])
_CODE_NAMES = (*MANIFEST_NAMES, *CONTRACT_NAMES, ENV_FILE)
_HEAD_BYTES = 1 << 16
_QUIET_MILLISECONDS = 20
"""A save takes several writes, and is taken to be over after this long without one."""


class Round(msgspec.Struct, frozen=True):
    """The project as it is after an edit."""

    project: CheckedProject
    files: Snapshot
    edited: set[str]
    """The files that changed since the round before, apart from data that changed while its tasks ran."""
    has_edited_code: bool
    """True if one of them is known to hold Dags, handlers or settings."""


class Watch:
    """`configure` reads the configuration as it now is, and `load` loads the project with it.

    If that may be provisional, `confirm` loads it in full. It is called when the edits pause, and gives another round.
    """

    def __init__(
        self,
        configure: Callable[[], Config],
        load: Callable[[], CheckedProject],
        confirm: Callable[[], CheckedProject] | None = None,
    ) -> None:
        self._configure = configure
        self._confirm = confirm or load
        self._is_provisional = False
        self._load_project = load
        self._roots: list[Path] = []
        self._seen: Snapshot = {}
        self._edited: set[str] = set()
        self._code_files: set[str] = set()
        self._code_suffixes = {".py", ".zip"}
        self._failure: Diagnostic | None = None

    def rounds(self) -> Iterator[Round | Diagnostic]:
        """Without end. A diagnostic says why the project cannot be loaded at all, and is not given twice in a row."""
        self._roots = _roots_of(self._configure())
        self._seen = snapshot(self._roots)
        while True:
            if round_ := self._round():
                yield round_
            while not self._edited:
                _wait_for_event(self._roots, self._seen, CONFIRM_AFTER_SECONDS if self._is_provisional else math.inf)
                self._edited = self._look()
                if self._is_provisional:
                    break

    def pass_over_output(self) -> None:
        """Call when a round's tasks have run. What they wrote must not set off another, so only code counts."""
        self._edited |= {file for file in self._look() if self._failure or self._is_code(file)}

    def _round(self) -> Round | Diagnostic | None:
        edited, self._edited = self._edited, set()
        try:
            project = self._load(self._load_project if edited or not self._is_provisional else self._confirm)
            # Either a build wrote these, or they are edits that the load may have missed.
            if meanwhile := self._look():
                edited |= meanwhile
                project = self._load(self._load_project)
        except DiagnosticError as error:
            earlier, self._failure = self._failure, error.diagnostic
            return None if self._failure == earlier else self._failure
        # After a failure, the answer must be given again even if it is what it was before.
        if self._failure:
            self._failure, edited = None, edited | set(self._seen)
        return Round(project, self._seen, edited, any(map(self._is_code, edited)))

    def _load(self, load: Callable[[], CheckedProject]) -> CheckedProject:
        self._is_provisional = False
        self._roots = list(dict.fromkeys([*self._roots, *_roots_of(self._configure())]))
        project = load()
        self._is_provisional = project.is_provisional
        outside = [source for spec in project.hosts.values() if spec.manifest for source in spec.manifest.sources]
        outside += (Path(file) for file in project.imported_files if file not in self._seen)
        self._roots = list(dict.fromkeys([*self._roots, *outside]))
        self._code_files |= {str(project.config.file), str(project.config.env_file)}
        self._code_files |= {each.dag.location.file for each in project.dags.values()}
        self._code_suffixes |= {Path(file).suffix for file in {h.location.file for h in project.handlers}}
        return project

    def _look(self) -> set[str]:
        """The files that have changed since the last look."""
        before, now = self._seen, snapshot(self._roots)
        self._seen = now
        return {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}

    def _is_code(self, file: str) -> bool:
        path = Path(file)
        if path.suffix.lower() in (".yaml", ".yml") and file_mentions(path, _SCHEMA_KEY, _HEAD_BYTES):
            return True
        return file in self._code_files or path.name in _CODE_NAMES or path.suffix in self._code_suffixes - {""}


def _roots_of(config: Config) -> list[Path]:
    local = [source.origin for source in config.sources if isinstance(source.origin, Path)]
    local += (*config.layout.airflow_folders, config.env_file or config.layout.root / ENV_FILE)
    return [*local, config.file] if config.file else local


def _wait_for_event(roots: list[Path], seen: Snapshot, seconds: float) -> None:
    """Folders are watched one by one, so that `node_modules` and the like use none of the system's watches."""
    import watchfiles

    deadline = time.monotonic() + seconds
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
                while not next(events) and time.monotonic() < deadline:
                    pass
    except (OSError, RuntimeError) as error:
        hint = "set WATCHFILES_FORCE_POLLING=1"
        raise DiagnosticError(Code.USAGE, f"cannot watch the bundles: {error}", hint=hint) from None
