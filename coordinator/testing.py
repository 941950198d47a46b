"""The pytest plug-in, which installing the package turns on. docs/guides/testing.md describes it.

Every run of pytest in the environment loads this file, so the rest of the package is imported only when it is needed.
"""

import contextlib
import sys
from collections.abc import Generator, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from coordinator import Project
    from coordinator.hosts.in_process.patches import ImportWatcher
    from coordinator.runner.for_tests import FailureRecorder
    from coordinator.runner.project_service import ProjectService

__all__ = ["dag_project"]

_SIGNS_OF_A_PROJECT = ("dags", "airflow.cfg", "config/airflow.cfg")
_RECORDER: "pytest.StashKey[FailureRecorder]" = pytest.StashKey()
_WATCHER: "pytest.StashKey[ImportWatcher]" = pytest.StashKey()


class _Unrewritten:
    """Finds our own modules before pytest does, which would compile each anew to rewrite its assertions."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(("coordinator.", "handler_sdk.")) else None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("coordinator_bundles", "Folders of Dags and handlers, as for --bundle.", type="args")
    parser.addini("coordinator_config", "The airflow.cfg that lists the bundles, as for --config.")
    parser.addini("coordinator_env_file", "A file of variables for Dags under test, which read no .env.")
    parser.addini("coordinator_isolation", "`fork` gives each Python task a process, which sees no mocks.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Lets tests import from the bundles, which go at the end of `sys.path` as they do in a host."""
    if _Unrewritten not in sys.meta_path:
        sys.meta_path.insert(0, _Unrewritten)
    file, folders = _settings(early_config)
    if not file and not folders and not any((early_config.rootpath / sign).exists() for sign in _SIGNS_OF_A_PROJECT):
        return
    from coordinator.hosts.in_process.patches import ImportWatcher
    from coordinator.model.diagnostics import DiagnosticError
    from coordinator.readers.config.for_tests import environment_of_a_test
    from coordinator.readers.config.load import load_config

    importable: list[Path] = []
    # A test that uses `dag_project` is told what is wrong.
    with contextlib.suppress(DiagnosticError):
        environment = environment_of_a_test(_env_file(early_config))
        config = load_config(file, folders, directory=early_config.rootpath, environment=environment)
        bundles = [source.origin for source in config.sources if isinstance(source.origin, Path)]
        importable += (*config.layout.airflow_folders, *bundles, config.layout.root)
        sys.path += (folder for folder in map(str, importable) if folder not in sys.path)
    watcher = early_config.stash[_WATCHER] = ImportWatcher(importable)
    watcher.install()
    early_config.add_cleanup(watcher.uninstall)


@pytest.fixture(scope="session")
def _shared_project_service(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["ProjectService"]:
    from bdb import BdbQuit

    from coordinator.hosts.in_process.host import OwnProcess
    from coordinator.hosts.in_process.patches import ImportWatcher
    from coordinator.readers.host_manifest import ISOLATIONS
    from coordinator.runner.for_tests import for_tests
    from coordinator.runner.observer import Observer
    from coordinator.runner.project_service import ProjectService

    file, folders = _settings(pytestconfig)
    if (isolation := pytestconfig.getini("coordinator_isolation") or None) not in (None, *ISOLATIONS):
        pytest.fail(f"`coordinator_isolation` is one of {', '.join(ISOLATIONS)}, not `{isolation}`", pytrace=False)
    # With the records of earlier sessions, no child process need import Airflow for a file that has not changed.
    cache = getattr(pytestconfig, "cache", None)
    home = cache.mkdir("coordinator") if cache else tmp_path_factory.mktemp("coordinator")
    service = ProjectService.open(pytestconfig.rootpath, folders, file, Observer(), home=home, isolation=isolation)
    fatal = (KeyboardInterrupt, BdbQuit, pytest.exit.Exception, pytest.fail.Exception, pytest.skip.Exception)
    process = OwnProcess(pytestconfig.stash.get(_WATCHER, ImportWatcher()), pytestconfig.invocation_params.dir, fatal)
    with contextlib.closing(service):
        yield for_tests(service, _env_file(pytestconfig), process)


@pytest.fixture
def dag_project(
    _shared_project_service: "ProjectService", tmp_path_factory: pytest.TempPathFactory, request: pytest.FixtureRequest
) -> "Project":
    """The project at pytest's root, with no history. Its Python tasks run in this process, and retry at once."""
    from coordinator import Project
    from coordinator.runner.for_tests import FailureRecorder, for_one_test

    recorder = request.node.stash[_RECORDER] = FailureRecorder(keeps_error=request.config.getoption("usepdb", False))
    return Project.from_service(for_one_test(_shared_project_service, tmp_path_factory.mktemp("runs"), recorder))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (recorder := item.stash.get(_RECORDER, None)):
        report.sections += recorder.failures
        if (error := recorder.error) and call.excinfo:
            # The report is made, so only `--pdb` sees this. It opens where the task raised, with the test further up.
            call.excinfo = pytest.ExceptionInfo.from_exception(_below(call.excinfo.tb, error))
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    try:
        return (yield)
    finally:
        if watcher := item.config.stash.get(_WATCHER, None):
            watcher.release_captured()


def _below(outer: TracebackType | None, error: BaseException) -> BaseException:
    """The error, as if it had also passed through the frames of `outer`."""
    entries = []
    while outer:
        entries.append(outer)
        outer = outer.tb_next
    for entry in reversed(entries):
        error.__traceback__ = TracebackType(error.__traceback__, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return error


def _settings(config: pytest.Config) -> tuple[Path | None, list[Path]]:
    file = config.getini("coordinator_config")
    return Path(file) if file else None, list(map(Path, config.getini("coordinator_bundles")))


def _env_file(config: pytest.Config) -> Path | None:
    return config.rootpath / name if (name := config.getini("coordinator_env_file")) else None
