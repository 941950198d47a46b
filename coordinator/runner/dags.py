"""The Dags that one command runs or looks at. Each is loaded once, so all its runs have the same code."""

import contextlib
import threading
from collections.abc import Iterator
from datetime import UTC
from typing import Any, Self

from msgspec.structs import replace

from coordinator.checks.literals import violations
from coordinator.model.assets import Asset
from coordinator.model.dag import Dag, Kind
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, in_order
from coordinator.model.masking import Masker
from coordinator.model.run_rules import DEFAULT_MAX_ACTIVE_RUNS, RunRules, task_rules
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config
from coordinator.runner.dag_run import learn_secrets
from coordinator.runner.fakes import Fakes, without_retry_delays
from coordinator.runner.observer import Observer
from coordinator.runner.results import Refusal
from coordinator.runner.run_context import RunRequest, RunSetting
from coordinator.runner.timetables import CronTimetable
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.outline import outline_of
from coordinator.workspace.workspace import Workspace

_AIRFLOWS_XCOM_BACKENDS = ("", "airflow.sdk.execution_time.xcom.BaseXCom", "airflow.sdk.bases.xcom.BaseXCom")
_SECRETS_BACKENDS = ("AIRFLOW__SECRETS__BACKEND", "AIRFLOW__WORKERS__SECRETS_BACKEND")


class Dags:
    """A context manager that holds their hosts. Any thread may use it. What cannot be run raises `Refusal`."""

    def __init__(self, workspace: Workspace, observer: Observer, request: RunRequest) -> None:
        self.config = workspace.config
        self.masker: Masker = masker_for(
            {**self.config.airflow_environment, **self.config.environment, **request.environment}
        )
        self.diagnostics: dict[Diagnostic, None] = {}
        self._workspace = workspace
        self._observer = observer
        self._request = request
        self._lock = threading.RLock()
        self._hosts = contextlib.ExitStack()
        self._loaded: dict[str, tuple[CheckedDag, list[Diagnostic]]] = {}
        self._settings: dict[str, RunSetting] = {}
        self._everything: list[Dag] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hosts.close()

    def load(self, dag_id: str, run_id: str | None = None) -> tuple[CheckedDag, list[Diagnostic]]:
        """A Dag, and the diagnostics that bear on it. `run_id` is for the refusal."""
        with self._lock:
            if dag_id not in self._loaded:
                project = self._workspace.load(dag_id)
                own = [diagnostic for diagnostic in project.diagnostics if diagnostic.dag_id in (None, dag_id)]
                self._loaded[dag_id] = find_dag(project, dag_id, run_id), in_order(own)
            return self._loaded[dag_id]

    def runnable(self, dag_id: str, conf: dict[str, Any], run_id: str | None = None) -> CheckedDag:
        checked, diagnostics = self.load(dag_id, run_id)
        if errors := checked.errors or list(_preflight(checked.dag, conf, self._request.pools)):
            raise Refusal(in_order([*diagnostics, *errors]), dag_id, run_id, len(errors))
        return checked

    def setting(self, dag_id: str, conf: dict[str, Any], run_id: str | None = None) -> RunSetting:
        """Check a Dag for a run with this conf, and start its hosts."""
        with self._lock:
            checked = self.runnable(dag_id, conf, run_id)
            self.masker.add_named("", conf)
            if dag_id not in self._settings:
                setting = self.setting_of(checked, conf, run_id)
                own = [diagnostic for diagnostic in self.load(dag_id)[1] if diagnostic.dag_id == dag_id]
                outline = outline_of(checked.dag, checked.handlers, own, self.masker).encode()
                self._settings[dag_id] = replace(setting, outline=outline)
            return replace(self._settings[dag_id], conf=conf)

    def setting_of(self, checked: CheckedDag, conf: dict[str, Any], run_id: str | None = None) -> RunSetting:
        """Start the hosts of a Dag that the caller has checked."""
        learn_secrets(checked, conf, self.masker)
        fakes = Fakes(checked, self._request.fakes if checked.dag.dag_id == self._request.dag_id else {})
        if errors := list(fakes.errors()):
            raise Refusal(errors, checked.dag.dag_id, run_id, len(errors))
        hosts = self._hosts.enter_context(self._workspace.hosts_of(fakes.real_part()))
        if hosts.errors:
            raise Refusal(hosts.errors, checked.dag.dag_id, run_id, len(hosts.errors))
        environment = dict(self.config.environment)
        airflows = self.config.airflow_environment | environment
        secrets_host = None
        if checked.handlers and any(map(airflows.get, _SECRETS_BACKENDS)):
            secrets_host = hosts.airflow or self._hosts.enter_context(self._workspace.airflow_for(checked))
        has_operators = hosts.airflow and any(task.kind is Kind.OPERATOR for task in checked.dag.tasks.values())
        is_custom = airflows.get("AIRFLOW__CORE__XCOM_BACKEND", "") not in _AIRFLOWS_XCOM_BACKENDS
        checked = fakes.with_stand_ins()
        if not self._request.waits_for_retries:
            checked = replace(checked, dag=without_retry_delays(checked.dag))
        return RunSetting(
            checked,
            rules_of(checked.dag, self.config),
            hosts,
            conf,
            self._request,
            environment,
            self.config.limits,
            self.masker,
            self._observer,
            self.diagnostics,
            secrets_host=secrets_host,
            has_xcom_backend=bool(has_operators and is_custom),
            fakes=fakes.by_task,
            cron=CronTimetable.of(checked.dag, self.config),
        )

    def everything(self) -> list[Dag]:
        """Every Dag of the project. The first call loads all the bundles."""
        with self._lock:
            if self._everything is None:
                self._everything = [checked.dag for checked in self._workspace.load().dags.values()]
            return self._everything

    def find_asset(self, name: str | None, uri: str | None) -> Asset | None:
        """The Dags that are loaded are searched first."""

        def among(dags: list[Dag]) -> Asset | None:
            assets = (asset for dag in dags if dag.run_rules for asset in dag.run_rules.assets)
            return next((asset for asset in assets if name in (None, asset.name) and uri in (None, asset.uri)), None)

        return among([checked.dag for checked, _ in list(self._loaded.values())]) or among(self.everything())

    def tasks_in_group(self, dag_id: str, group_id: str) -> list[str]:
        """Those of the groups inside it too. Raises ValueError if there is no such group."""
        try:
            groups = self.load(dag_id)[0].dag.task_groups
        except Refusal:
            groups = ()
        found = [group for group in groups if group.group_id == group_id]
        if not found:
            raise ValueError(f"no Dag `{dag_id}` with a task group `{group_id}` was loaded")
        for outer in found:
            found += (group for group in groups if group.parent == outer.group_id)
        return [task_id for group in found for task_id in group.task_ids]


def find_dag(project: CheckedProject, dag_id: str, run_id: str | None = None) -> CheckedDag:
    """If it is not there, a file that did not load may be the one that holds it, so those are reported too."""
    try:
        return project.find(dag_id)
    except DiagnosticError as error:
        suspects = [diagnostic for diagnostic in project.diagnostics if diagnostic.dag_id not in project.dags]
        raise Refusal([*suspects, error.diagnostic], dag_id, run_id) from None


def rules_of(dag: Dag, config: Config) -> RunRules:
    if dag.run_rules:
        return dag.run_rules

    def in_zone(options: dict[str, Any]) -> dict[str, Any]:
        dates = {name: date for name in ("start_date", "end_date") if (date := options.get(name))}
        return options | {n: d.replace(tzinfo=d.tzinfo or config.timezone).astimezone(UTC) for n, d in dates.items()}

    tasks = {i: task_rules(in_zone(task.options).get, in_zone(dag.options).get) for i, task in dag.tasks.items()}
    max_active_runs = dag.options.get("max_active_runs") or DEFAULT_MAX_ACTIVE_RUNS
    return RunRules(tasks, max_active_runs, bool(dag.options.get("catchup")))


def _preflight(dag: Dag, conf: dict[str, Any], pools: dict[str, int]) -> Iterator[Diagnostic]:
    """What rules out this run of a Dag that has no errors of its own."""
    params = dag.params | conf
    for name, schema in dag.param_schemas.items():
        if name not in params:
            message = f"the param `{name}` has no default"
            yield Diagnostic(Code.INVALID_PARAM, message, dag.location, "give it with --conf", dag.dag_id)
            continue
        for violation in violations(name, params[name], schema, is_param=True):
            if violation.is_certain:
                message = f"the param `{name}{violation.steps}` {violation.problem}"
                yield Diagnostic(Code.INVALID_PARAM, message, dag.location, violation.hint, dag.dag_id)
    for task in dag.tasks.values():
        if task.pool_slots > (size := pools.get(task.pool, task.pool_slots)):
            message = f"`{task.task_id}` takes {task.pool_slots} slots of the pool `{task.pool}`, which has {size}"
            yield Diagnostic(Code.USAGE, message, task.location, "raise --pool", dag.dag_id, task.task_id)
