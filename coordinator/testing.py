"""The pytest plug-in, which installing the package turns on. docs/guides/testing.md describes it.

Every run of pytest in the environment loads this file, so the rest of the package is imported only when it is needed.
"""

import contextlib
import sys
from collections.abc import Generator, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from coordinator import Project
    from coordinator.runner.tested_project import TestedProject

__all__ = ["dag_project"]

_SIGNS_OF_A_PROJECT = ("dags", "airflow.cfg", "config/airflow.cfg")
_IN_USE = pytest.StashKey["TestedProject"]()


class _Unrewritten:
    """Finds our own modules before pytest does, which would compile each anew to rewrite its assertions."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path) if name.startswith(("coordinator.", "handler_sdk.")) else None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("coordinator_bundles", "Folders of Dags and handlers, as for --bundle.", type="args")
    parser.addini("coordinator_config", "The airflow.cfg that lists the bundles, as for --config.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Lets tests import from the bundles, which go at the end of `sys.path` as they do in a host."""
    if _Unrewritten not in sys.meta_path:
        sys.meta_path.insert(0, _Unrewritten)
    file, folders = _settings(early_config)
    if not file and not folders and not any((early_config.rootpath / sign).exists() for sign in _SIGNS_OF_A_PROJECT):
        return
    from coordinator.model.diagnostics import DiagnosticError
    from coordinator.readers.config.load import load_config

    # A test that uses `dag_project` is told what is wrong.
    with contextlib.suppress(DiagnosticError):
        config = load_config(file, folders, directory=early_config.rootpath)
        bundles = [source.origin for source in config.sources if isinstance(source.origin, Path)]
        importable = map(str, (*config.layout.airflow_folders, *bundles, config.layout.root))
        sys.path += (folder for folder in importable if folder not in sys.path)


@pytest.fixture(scope="session")
def _loaded_dag_project(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator["TestedProject"]:
    from coordinator.runner.tested_project import TestedProject

    file, folders = _settings(pytestconfig)
    home = tmp_path_factory.mktemp("coordinator")
    with TestedProject(bundles=folders, config=file, directory=pytestconfig.rootpath, home=home) as project:
        yield project


@pytest.fixture
def dag_project(
    _loaded_dag_project: "TestedProject", tmp_path_factory: pytest.TempPathFactory, request: pytest.FixtureRequest
) -> "Project":
    """The project at pytest's root, with no history. It is loaded once, and its retries do not wait."""
    project = request.node.stash[_IN_USE] = _loaded_dag_project.for_one_test(tmp_path_factory.mktemp("runs"))
    return project


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and (project := item.stash.get(_IN_USE, None)):
        report.sections += project.failures()
    return report


def _settings(config: pytest.Config) -> tuple[Path | None, list[Path]]:
    file = config.getini("coordinator_config")
    return Path(file) if file else None, list(map(Path, config.getini("coordinator_bundles")))
