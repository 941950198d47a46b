"""Follows a project's files, and gives a round after each edit."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.readers.bundles.scan import CONTRACT_NAMES, MANIFEST_NAMES
from coordinator.readers.bundles.source_index import Snapshot, changed_between, snapshot, walk
from coordinator.readers.config.env_file import ENV_FILE
from coordinator.readers.config.load import Config
from coordinator.readers.files import DISK
from coordinator.workspace.checked import CheckedProject
from handler_sdk._protocol.inputs import Kind

_CODE_NAMES = (*MANIFEST_NAMES, *CONTRACT_NAMES, ENV_FILE)
_HEAD_BYTES = 1 << 16
_QUIET_MILLISECONDS = 20
"""A save takes several writes, and is taken to be over after this long without one."""


class Round(msgspec.Struct, frozen=True):
    """The project as it is after an edit."""

    project: CheckedProject
    edited: set[str]
    """The files that changed since the round before, apart from data that changed while its tasks ran."""
    has_edited_code: bool
    """True if one of them is known to hold Dags, handlers or settings."""


class Watch:
    """`configure` reads the configuration as it now is, and `load` loads the project with it."""

    def __init__(self, configure: Callable[[], Config], load: Callable[[], CheckedProject]) -> None:
        self._configure = configure
        self._load_project = load
        self._roots: list[Path] = []
        self._seen: Snapshot = {}
        self._edited: set[str] = set()
        self._code_files: set[str] = set()
        self._read_on_import: set[str] = set()
        self._written_by_tasks: set[str] = set()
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
                _wait_for_event(self._roots, self._seen)
                self._edited = self._changed_files()

    def pass_over_output(self) -> None:
        """Call when a round's tasks have run. What they wrote must not set off another, so only code counts.

        So does data that is read on import, unless it also changed in the round before, as a task's output would.
        """
        changed = self._changed_files()
        self._edited |= {file for file in changed if self._failure or self._is_code(file)}
        self._edited |= (changed & self._read_on_import) - self._written_by_tasks
        self._written_by_tasks = changed

    def _round(self) -> Round | Diagnostic | None:
        edited, self._edited = self._edited, set()
        try:
            project = self._load()
            # Either a build wrote these, or they are edits that the load may have missed.
            if meanwhile := self._changed_files():
                edited |= meanwhile
                project = self._load()
        except DiagnosticError as error:
            earlier, self._failure = self._failure, error.diagnostic
            return None if self._failure == earlier else self._failure
        # After a failure, the answer must be given again even if it is what it was before.
        if self._failure:
            self._failure, edited = None, edited | set(self._seen)
        return Round(project, edited, any(map(self._is_code, edited)))

    def _load(self) -> CheckedProject:
        self._roots = list(dict.fromkeys([*self._roots, *_roots_of(self._configure())]))
        project = self._load_project()
        self._read_on_import = set(_inputs_of(project, self._roots))
        outside = [source for spec in project.hosts.values() if spec.manifest for source in spec.manifest.sources]
        outside += (Path(file) for file in sorted(self._read_on_import) if file not in self._seen)
        self._roots = list(dict.fromkeys([*self._roots, *outside]))
        self._code_files |= {str(project.config.file), str(project.config.env_file)}
        self._code_files |= {each.dag.location.file for each in project.dags.values()}
        self._code_suffixes |= {Path(file).suffix for file in {h.location.file for h in project.handlers}}
        return project

    def _changed_files(self) -> set[str]:
        """The files that have changed since the last look."""
        before, now = self._seen, snapshot(self._roots)
        self._seen = now
        return changed_between(before, now)

    def _is_code(self, file: str) -> bool:
        path = Path(file)
        with contextlib.suppress(OSError):
            if path.suffix.lower() in (".yaml", ".yml") and b"$schema" in DISK.read(path, _HEAD_BYTES):
                return True
        return file in self._code_files or path.name in _CODE_NAMES or path.suffix in self._code_suffixes - {""}


def _inputs_of(project: CheckedProject, roots: list[Path]) -> Iterator[str]:
    """The files that loading read or looked for, and the folders that it listed, unless one holds the whole project."""
    inputs = {key: state for record in project.records for key, state in record.inputs.items()}
    for key, state in inputs.items():
        kind, _, path = key.partition(":")
        is_file = kind in (Kind.CONTENT, Kind.STAMP) and state != "folder"
        if kind == Kind.MODULE:
            yield from (f"{path}.py", f"{path}/__init__.py")
        elif is_file or (kind == Kind.LISTING and not any(root.is_relative_to(path) for root in roots)):
            yield path


def _roots_of(config: Config) -> list[Path]:
    local = [source.origin for source in config.sources if isinstance(source.origin, Path)]
    local += (
        *config.layout.airflow_folders,
        config.layout.root / "include",
        config.env_file or config.layout.root / ENV_FILE,
    )
    return [*local, config.file] if config.file else local


def _folders_under(roots: list[Path]) -> set[str]:
    return {str(folder.path) for root in filter(os.path.isdir, roots) for folder in walk(root)}


def _wait_for_event(roots: list[Path], seen: Snapshot) -> None:
    """Folders are watched one by one, so that `node_modules` and the like use none of the system's watches."""
    import watchfiles

    folders = _folders_under(roots)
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
            if not next(events) and snapshot(roots) == seen and folders >= _folders_under(roots):
                while not next(events):
                    pass
    except (OSError, RuntimeError) as error:
        hint = "set WATCHFILES_FORCE_POLLING=1"
        raise DiagnosticError(Code.USAGE, f"cannot watch the bundles: {error}", hint=hint) from None
