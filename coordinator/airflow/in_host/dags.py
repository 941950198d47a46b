"""Describes the Dags that a Python host has imported. It imports nothing that only running a task needs."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import msgspec
from airflow.sdk import DAG

from coordinator.airflow.compat import comms, definitions
from coordinator.airflow.compat.comms import Body, error_reply
from coordinator.airflow.dags import call_sites
from coordinator.airflow.dags.export import export_dag
from coordinator.airflow.dags.gather import gather_facts, gather_yaml_facts
from coordinator.airflow.dags.run_rules import export_rules
from coordinator.airflow.dags.uncalled import uncalled_dags
from coordinator.airflow.preview.values import masker
from coordinator.hosts import airflow_messages
from coordinator.model.dag import Dag, Kind
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from handler_sdk._extension import note_lookup, summarise
from handler_sdk._protocol.inputs import CONNECTION_PREFIX, VARIABLE_PREFIX

if TYPE_CHECKING:
    from coordinator.readers.yaml_dags.file import DagFile

_files = call_sites.bundle_files
described: dict[str, DAG] = {}
"""By id."""
_have_work = False


def attach(files: list[str]) -> None:
    _files.update(files)
    call_sites.record_call_sites()
    comms.connect(_answer_while_importing)


def describe(modules: dict[str, ModuleType], request: bytes) -> bytes:
    global _have_work
    export = airflow_messages.Export()
    for file, dag in list(_python_dags(modules)):
        dag.fileloc = file
        location = call_sites.site_of(dag) or Location(file)
        try:
            if exported := _export(dag, location, export.diagnostics):
                export.dags.append(exported)
                described.setdefault(dag.dag_id, dag)
                export.loaded_by.setdefault(dag.dag_id, file)
                export.made_by.setdefault(dag.dag_id, next(iter(call_sites.created[id(dag)].modules)))
        except DiagnosticError as error:
            export.diagnostics.append(replace(error.diagnostic, dag_id=dag.dag_id))
    export.uncalled.update(uncalled_dags(modules))
    if request:
        _build_yaml_dags(airflow_messages.decode_request(request), export)
    if request or any(map(_needs_runner, export.dags)):
        _have_work = True
        # Now, while the host still watches for code that makes it unsafe to fork.
        definitions.load_plugins()
    return airflow_messages.encode(export)


def forget() -> set[str]:
    described.clear()
    return call_sites.forget_dags()


def have_work() -> bool:
    """True if a Dag has a task or a callback that Airflow's task runner must run."""
    return _have_work


def dag_files() -> dict[str, str]:
    """The file of each Python Dag that `describe` found, by Dag id."""
    return {dag_id: dag.fileloc for dag_id, dag in described.items() if dag.fileloc in _files}


def _python_dags(modules: dict[str, ModuleType]) -> Iterator[tuple[str, DAG]]:
    """Those that Airflow would find, each with its file. A file that failed to import has none."""
    held = {id(value) for module in modules.values() for value in vars(module).values()}
    first_name: dict[tuple[str, str], str] = {}
    for created in call_sites.created.values():
        file = next((file for file in created.modules if file in _files), None)
        if file in modules and (id(created.dag) in held or (created.was_entered and created.dag.auto_register)):
            # A file that another imports under a second name is executed twice, and its Dags still count once.
            name = created.modules[file]
            if first_name.setdefault((file, created.dag.dag_id), name) == name:
                yield file, created.dag


def _export(dag: DAG, location: Location, diagnostics: list[Diagnostic]) -> Dag | None:
    """None if a cluster policy leaves it out."""
    if not _passes_policies(dag, location):
        return None
    facts = gather_facts(dag, diagnostics.append)
    with _blaming(dag, location):
        dag.validate()
        dag.resolve_template_files()
        return msgspec.structs.replace(export_dag(dag), facts=facts, run_rules=export_rules(dag))


@contextlib.contextmanager
def _blaming(dag: DAG, location: Location) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message = f"the Dag `{dag.dag_id}` is not valid: {summarise(error)}"
        raise DiagnosticError(Code.INVALID_DAG, message, location) from None


def _passes_policies(dag: DAG, location: Location) -> bool:
    try:
        return definitions.apply_policies(dag)
    except Exception as error:
        message = f"a cluster policy refuses the Dag `{dag.dag_id}`: {summarise(error)}"
        raise DiagnosticError(Code.INVALID_DAG, message, location) from None


def read_yaml_files(request: airflow_messages.BuildYamlDags) -> Iterator["DagFile"]:
    from coordinator.readers.files import Files
    from coordinator.readers.yaml_dags.file import read_dag_file

    as_checked = Files({Path(path): text.encode() for path, text in request.texts.items()})
    return filter(None, (read_dag_file(Path(path), request.limits, as_checked) for path in request.paths))


def _build_yaml_dags(request: airflow_messages.BuildYamlDags, export: airflow_messages.Export) -> None:
    from coordinator.airflow.dags.build import build_dag

    for included, neutral in ((file.included, dag) for file in read_yaml_files(request) for dag in file.dags):

        def report(error: DiagnosticError, task_id: str | None = None, dag_id: str = neutral.dag_id) -> None:
            export.diagnostics.append(replace(error.diagnostic, dag_id=dag_id, task_id=task_id))

        try:
            built = build_dag(neutral, report)
            if _passes_policies(built, neutral.location) and request.exports:
                with _blaming(built, neutral.location):
                    export.dags.append(export_dag(built))
        except DiagnosticError as error:
            report(error)
        else:
            described.setdefault(neutral.dag_id, built)
            export.facts.setdefault(
                neutral.dag_id, gather_yaml_facts(built, neutral, included, export.diagnostics.append)
            )


def _needs_runner(dag: Dag) -> bool:
    if dag.run_rules and any(rules.needs_task_runner for rules in dag.run_rules.tasks.values()):
        return True
    return any(task.kind is Kind.OPERATOR or task.callbacks for task in dag.tasks.values())


def _answer_while_importing(message: Body) -> Body | None:
    """For code at the top of a file, which no run has reached. Airflow has looked in the environment already."""
    if message["type"] == "GetVariable":
        note_lookup(VARIABLE_PREFIX, message["key"])
        return error_reply("VARIABLE_NOT_FOUND", f"there is no variable `{message['key']}`")
    if message["type"] == "GetConnection":
        note_lookup(CONNECTION_PREFIX, message["conn_id"])
        return error_reply("CONNECTION_NOT_FOUND", f"there is no connection `{message['conn_id']}`")
    if message["type"] == "MaskSecret":
        for secret in masker().names.texts_to_mask(message["name"], message["value"]):
            masker().add(secret)
    if message["type"] in ("MaskSecret", "PutVariable"):
        return None
    return error_reply("GENERIC_ERROR", f"Airflow's `{message['type']}` is answered only while a task runs")
