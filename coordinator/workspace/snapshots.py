"""Takes a snapshot of a project, in the working tree or as it was at a commit."""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from coordinator.model.changes import DagSnapshot, Snapshot
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.masking import SensitiveNames
from coordinator.model.preview import GROUP_EXPANSION, Preview
from coordinator.model.whole_preview import preview_of
from coordinator.readers.bundles.imports import is_library
from coordinator.readers.config.bundle_list import GivenFolder
from coordinator.readers.config.env_file import ENV_FILE_VARIABLE
from coordinator.readers.config.environment import SENSITIVE_NAMES
from coordinator.readers.config.load import Config, load_config
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.handler_code import HandlerCode, contract_of
from coordinator.workspace.needs import Needs

_NAMING_THE_PROJECT = ("AIRFLOW", "PYTHONPATH")
"""The beginnings of the variables whose paths lead to the project's own files."""


def snapshot_of(project: CheckedProject, moved: tuple[Path, Path] | None = None) -> Snapshot:
    """`moved` are the folder that it was loaded from, and the one that this stands for."""
    old, new = map(str, moved or ("", ""))

    def here(text: str) -> str:
        return text.replace(old, new) if moved else text

    def placed(diagnostic: Diagnostic) -> Diagnostic:
        location = diagnostic.location and replace(diagnostic.location, file=here(diagnostic.location.file))
        return replace(diagnostic, message=here(diagnostic.message), location=location)

    code, needs, dags = HandlerCode(project), Needs(), {}
    loaded = {dag_id: checked for dag_id, checked in project.dags.items() if checked.is_loaded}
    for dag_id, checked in loaded.items():
        preview = _with_handlers(checked, code, project.config.sensitive_names)
        if moved and old in (text := msgspec.json.encode(preview, enc_hook=str).decode()):
            preview = msgspec.json.decode(here(text), type=Preview)
        dags[dag_id] = DagSnapshot(preview, {i: tuple(sorted(task.upstream)) for i, task in checked.dag.tasks.items()})
    used = {handler.id for checked in project.dags.values() for handler in checked.handlers.values()}
    unused = (handler for handler in project.handlers if handler.id not in used)
    return Snapshot(
        dags,
        {dag_id: checked.dag for dag_id, checked in loaded.items()},
        {dag_id: here(str(checked.loaded_by or checked.dag.location.file)) for dag_id, checked in loaded.items()},
        {dag_id: needs.of(checked) for dag_id, checked in loaded.items()},
        {".".join(filter(None, (each.id.dag_id, each.id.name))): contract_of(each) for each in unused},
        list(map(placed, project.diagnostics)),
    )


def config_in(tree: Path, root: Path, present: Config, file: Path | None, environment: Mapping[str, str]) -> Config:
    """The configuration that the project had, where `tree` holds the earlier files of the repository at `root`.

    `file` and `environment` are what `present` was loaded with. A bundle that was not there yet is left out.
    """

    def there(path: Path) -> Path:
        real = path.resolve()
        is_ours = real.is_relative_to(root) and not real.is_relative_to(present.home.resolve())
        return tree / real.relative_to(root) if is_ours else path

    variables = {
        name: _moved(text, there) if name.startswith(_NAMING_THE_PROJECT) else text
        for name, text in environment.items()
    }
    # A package that is installed for editing would otherwise be imported from the working tree.
    named = variables.get("PYTHONPATH", "").split(os.pathsep)
    moved = (str(there(Path(each))) for each in sys.path[1:] if _is_projects(each, root))
    if installed := [folder for folder in moved if folder not in named]:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), *installed]))
    # What is a secret now was one then.
    if further := present.variables.get(SENSITIVE_NAMES):
        variables[SENSITIVE_NAMES] = further
    if present.env_file:
        variables[ENV_FILE_VARIABLE] = str(kept if (kept := there(present.env_file)).exists() else present.env_file)
    directory = there(present.directory)
    directory.mkdir(parents=True, exist_ok=True)
    earlier_file = file and there(present.directory / file)
    folders = [_given_there(folder, present.directory, there) for folder in present.folders]
    try:
        config = load_config(earlier_file, folders, directory=directory, home=present.home, environment=variables)
    except DiagnosticError as error:
        if error.diagnostic.code is not Code.UNAVAILABLE_BUNDLE and (not earlier_file or earlier_file.exists()):
            raise
        return replace(present, sources=())
    sources = [
        msgspec.structs.replace(s, origin=there(s.origin)) if isinstance(s.origin, Path) else s for s in config.sources
    ]
    plugins = config.layout.plugins_folder
    return replace(
        config,
        # Hosts inherit this process's variables, and are given these.
        dotenv=config.dotenv | {name: text for name, text in variables.items() if text != environment.get(name)},
        sources=tuple(s for s in sources if not isinstance(s.origin, Path) or s.origin.is_dir()),
        layout=msgspec.structs.replace(config.layout, plugins_folder=plugins and there(plugins)),
    )


def _with_handlers(checked: CheckedDag, code: HandlerCode, names: SensitiveNames) -> Preview:
    preview = preview_of(checked.dag, names)
    for task_id, handler in checked.handlers.items():
        task = preview.tasks[task_id]
        about = {name: value for name, value in task.arguments.items() if name == GROUP_EXPANSION}
        about |= {"language": handler.language, "contract": contract_of(handler)}
        preview.tasks[task_id] = msgspec.structs.replace(task, arguments=about, code=code.digest(handler))
    return preview


def _is_projects(entry: str, root: Path) -> bool:
    return (
        bool(entry)
        and Path(entry).is_relative_to(root)
        and not is_library(f"{entry}/")
        and not entry.startswith(sys.prefix)
    )


def _given_there(folder: Path, directory: Path, there: Callable[[Path], Path]) -> Path:
    given = GivenFolder.parse(folder, directory)
    return msgspec.structs.replace(given, path=there(given.path)).as_given()


def _moved(text: str, there: Callable[[Path], Path]) -> str:
    """`text` may be a list of paths, or no path at all."""
    return os.pathsep.join(str(there(Path(part))) if _is_path(part) else part for part in text.split(os.pathsep))


def _is_path(text: str) -> bool:
    return text.startswith("/") and os.path.exists(text)  # noqa: PTH110 (never raises)
