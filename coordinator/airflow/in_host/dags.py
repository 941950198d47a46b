"""Exports the Dags that a Python host has imported, and runs their operators. `extension` is its entry point."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
from airflow.sdk import DAG

import handler_sdk
from coordinator.airflow.compat import sdk
from coordinator.airflow.dags import call_sites
from coordinator.airflow.dags.export import export_dag
from coordinator.airflow.dags.gather import gather_facts, gather_yaml_facts
from coordinator.airflow.dags.uncalled import uncalled_dags
from coordinator.airflow.in_host import adapting, backends, operators
from coordinator.airflow.in_host.rules import export_rules
from coordinator.airflow.in_host.supervisor import Supervisor, answer_while_importing
from coordinator.hosts import airflow_messages
from coordinator.model import payload
from coordinator.model.dag import Dag, Kind
from coordinator.model.diagnostics import Code, DiagnosticError, Location
from handler_sdk._extension import Channel, Facts, Message, summarise

_files = call_sites.bundle_files
_dags: dict[str, DAG] = {}


def attach(files: list[str]) -> None:
    sdk.require_private_names()
    _files.update(files)
    call_sites.record_call_sites()
    sdk.connect(answer_while_importing)


def describe(modules: dict[str, ModuleType], request: bytes) -> bytes:
    export = airflow_messages.Export()
    for file, dag in list(_python_dags(modules)):
        dag.fileloc = file
        location = call_sites.site_of(dag) or Location(file)
        try:
            if exported := _export(dag, location):
                export.dags.append(exported)
                _dags.setdefault(dag.dag_id, dag)
                export.loaded_by.setdefault(dag.dag_id, file)
        except DiagnosticError as error:
            export.diagnostics.append(replace(error.diagnostic, dag_id=dag.dag_id))
    export.diagnostics.extend(uncalled_dags(modules, _files))
    if request:
        _build_yaml_dags(airflow_messages.decode_request(request), export)
    if request or any(map(_needs_runner, export.dags)):
        sdk.warm_up()
        for dag in _dags.values():
            adapting.tasks_before_stubs(dag)
    return airflow_messages.encode(export)


def dag_files() -> dict[str, str]:
    """The file of each Python Dag that `describe` found, by Dag id."""
    return {dag_id: dag.fileloc for dag_id, dag in _dags.items() if dag.fileloc in _files}


def run(channel: Channel, job: bytes) -> Message:
    match airflow_messages.decode_job(job):
        case airflow_messages.RunOperator() as wanted:
            task = _dags[channel.facts["dag_id"]].task_dict[channel.facts["task_id"]]
            with _environment(wanted.run.environment):
                return operators.run_operator(task, channel, wanted)
        case airflow_messages.RunCallbacks() as wanted:
            with _environment(wanted.run.environment):
                return operators.run_callbacks(_dags[channel.facts["dag_id"]], channel, wanted)
        case other:
            with sdk.connected(Supervisor(channel).answer):
                return {"success": {"value": payload.dump(_look_up(other, channel.facts))}}


def _look_up(job: airflow_messages.Job, facts: Facts) -> Any:
    """The result of a job that runs none of the Dag's tasks."""
    match job:
        case airflow_messages.LoadXCom():
            return backends.load_xcom(job)
        case airflow_messages.StoreXCom():
            return backends.store_xcom(job, facts)
        case airflow_messages.ReadSecret():
            return backends.read_secret(job)
        case airflow_messages.ListRuns(earliest, latest, most):
            infos = islice(sdk.scheduled_runs(_dags[facts["dag_id"]], earliest, latest), most)
            return [
                {
                    "logical_date": info.logical_date.isoformat(),
                    "run_after": info.run_after.isoformat(),
                    "data_interval": [moment.isoformat() for moment in info.data_interval],
                }
                for info in infos
                if info.data_interval
            ]
    interval = sdk.manual_interval(_dags[facts["dag_id"]], datetime.fromisoformat(facts["logical_date"]))
    return [moment.isoformat() for moment in interval]


@contextlib.contextmanager
def serving(channel: Channel) -> Iterator[None]:
    context: Any = handler_sdk.get_current_context()
    with sdk.connected(Supervisor(channel).answer), sdk.set_current_context(context):
        yield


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


def _export(dag: DAG, location: Location) -> Dag | None:
    """None if a cluster policy leaves it out."""
    if not _passes_policies(dag, location):
        return None
    facts = gather_facts(dag)
    with _blaming(dag, location):
        sdk.prepare(dag, operators.RunnerLog())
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
        return sdk.apply_policies(dag)
    except Exception as error:
        message = f"a cluster policy refuses the Dag `{dag.dag_id}`: {summarise(error)}"
        raise DiagnosticError(Code.INVALID_DAG, message, location) from None


def _build_yaml_dags(request: airflow_messages.BuildYamlDags, export: airflow_messages.Export) -> None:
    from coordinator.airflow.dags.build import build_dag
    from coordinator.readers.files import Files
    from coordinator.readers.yaml_dags.file import read_dag_file

    as_checked = Files({Path(path): text.encode() for path, text in request.texts.items()})
    files = (read_dag_file(Path(path), request.limits, as_checked) for path in request.paths)
    for included, neutral in ((file.included, dag) for file in files if file for dag in file.dags):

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
            _dags.setdefault(neutral.dag_id, built)
            export.facts.setdefault(neutral.dag_id, gather_yaml_facts(built, neutral, included))


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Airflow looks in the environment before it asks us. A shared worker must forget these after the try."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _needs_runner(dag: Dag) -> bool:
    if dag.run_rules and any(rules.needs_task_runner for rules in dag.run_rules.tasks.values()):
        return True
    return any(task.kind is Kind.OPERATOR or task.callbacks for task in dag.tasks.values())
