"""Airflow's side of a Python host: it exports the Dags that were imported, and runs their operators.

This module implements `handler_sdk._host.runtime.program.Extension`.
"""

import contextlib
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from types import ModuleType
from typing import Any

from airflow.sdk import DAG

import handler_sdk
from coordinator.airflow.compat import sdk
from coordinator.airflow.dags import call_sites
from coordinator.airflow.dags.export import export_dag
from coordinator.airflow.in_host import operators
from coordinator.airflow.in_host.supervisor import Supervisor
from coordinator.hosts import airflow_messages
from coordinator.model import payload
from coordinator.model.dag import Dag, Kind
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.limits import Limits
from handler_sdk._extension import Channel, Message, summarise

_files: set[str] = set()
_dags: dict[str, DAG] = {}


def attach(files: list[str]) -> None:
    _files.update(files)
    call_sites.record_call_sites()


def describe(modules: dict[str, ModuleType], request: bytes) -> bytes:
    other_files = request.decode().splitlines()
    export = airflow_messages.Export([], [])
    for file, dag in list(_python_dags(modules)):
        dag.fileloc = file
        try:
            sdk.prepare(dag, operators.RunnerLog())
            export.dags.append(export_dag(dag))
        except Exception as error:
            message = f"the Dag `{dag.dag_id}` is not valid: {summarise(error)}"
            location = call_sites.site_of(dag) or Location(file)
            export.diagnostics.append(Diagnostic(Code.INVALID_DAG, message, location, dag_id=dag.dag_id))
        else:
            _dags.setdefault(dag.dag_id, dag)
    for file in other_files:
        export.diagnostics.extend(_load_yaml(Path(file)))
    if other_files or any(map(_needs_runner, export.dags)):
        sdk.warm_up()
    return airflow_messages.pack(export)


def run(channel: Channel, job: bytes) -> Message:
    dag = _dags[channel.facts["dag_id"]]
    match airflow_messages.unpack(job):
        case airflow_messages.RunOperator() as wanted:
            return operators.run_operator(dag.task_dict[channel.facts["task_id"]], channel, wanted)
        case airflow_messages.RunCallbacks() as wanted:
            return operators.run_callbacks(dag, channel, wanted)
    interval = sdk.manual_interval(dag, datetime.fromisoformat(channel.facts["logical_date"]))
    return {"success": {"value": payload.dump([moment.isoformat() for moment in interval])}}


@contextlib.contextmanager
def serving(channel: Channel) -> Iterator[None]:
    context: Any = handler_sdk.get_current_context()
    with sdk.connected(Supervisor(channel).answer), sdk.set_current_context(context):
        yield


def _python_dags(modules: dict[str, ModuleType]) -> Iterator[tuple[str, DAG]]:
    """Those that Airflow would find, each with its file. A file that failed to import has none."""
    held = {id(value) for module in modules.values() for value in vars(module).values()}
    for created in call_sites.created.values():
        file = next((file for file in created.modules if file in _files), None)
        if file in modules and (id(created.dag) in held or (created.was_entered and created.dag.auto_register)):
            yield file, created.dag


def _load_yaml(path: Path) -> list[Diagnostic]:
    from coordinator.airflow.dags.build import build_dag
    from coordinator.readers.yaml_dags.file import read_dag_file

    diagnostics = []
    # The coordinator has applied the configured limits.
    file = read_dag_file(path, Limits(max_file_bytes=path.stat().st_size + 2**30, max_yaml_nodes=sys.maxsize))
    for neutral in file.dags if file else ():

        def report(error: DiagnosticError, task_id: str | None = None, dag_id: str = neutral.dag_id) -> None:
            found = error.diagnostic
            diagnostics.append(Diagnostic(found.code, found.message, found.location, found.hint, dag_id, task_id))

        try:
            _dags.setdefault(neutral.dag_id, build_dag(neutral, report))
        except DiagnosticError as error:
            report(error)
    return diagnostics


def _needs_runner(dag: Dag) -> bool:
    return any(task.kind is Kind.OPERATOR or task.callbacks for task in dag.tasks.values())
