"""What all the runs of one command share: its options, its secrets, its diagnostics and its Dags."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import msgspec

from coordinator.checks.literals import violations
from coordinator.model.assets import Asset
from coordinator.model.dag import Constant, Dag, Kind, Retries
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, in_order
from coordinator.model.masking import Masker, SensitiveNames
from coordinator.model.run import Run, RunOptions
from coordinator.model.run_rules import DEFAULT_MAX_ACTIVE_RUNS, RunRules, task_rules
from coordinator.readers.config.environment import masker_for
from coordinator.readers.config.load import Config
from coordinator.runner.fake_keys import FakeKeys, triggered_ids
from coordinator.runner.fakes import Fakes
from coordinator.runner.fingerprints import fingerprints_with_work
from coordinator.runner.history import as_stored
from coordinator.runner.observer import Observer
from coordinator.runner.plan import PreparedDag, RunPlan
from coordinator.runner.results import Refusal
from coordinator.runner.scheduling.reruns import Rerun
from coordinator.runner.store.runs import RunStore
from coordinator.runner.stored_conf import Conf, concealed, secrets_of
from coordinator.workspace.checked import CheckedDag, CheckedProject
from coordinator.workspace.outline import outline_of
from coordinator.workspace.workspace import Workspace

if TYPE_CHECKING:
    from coordinator.hosts.in_process.host import InProcessHosts

_AIRFLOWS_XCOM_BACKENDS = ("", "airflow.sdk.execution_time.xcom.BaseXCom", "airflow.sdk.bases.xcom.BaseXCom")
_SECRETS_BACKENDS = ("AIRFLOW__SECRETS__BACKEND", "AIRFLOW__WORKERS__SECRETS_BACKEND")


class Overrides(msgspec.Struct, frozen=True):
    """What a caller supplies for one command, in place of the real thing."""

    environment: dict[str, str] = {}
    """Variables and connections, as Airflow reads them from an environment."""
    answers: dict[str, dict[str, Any]] = {}
    """What a person would answer, by the id of the task that asks."""
    fakes: dict[str | type, Any] = {}
    """What stands in for tasks, by the keys that `fake_keys` describes."""
    is_test: bool = False
    """A test's retries do not wait."""
    retries: bool = True


class Command:
    """One `run`, `resume`, `backfill` or `call` of the Dag `dag_id`, as a context manager that holds its hosts.

    It loads each Dag once, so all its runs have the same code. Any thread may use it.
    What cannot be run raises `Refusal`.
    """

    def __init__(
        self,
        dag_id: str,
        workspace: Workspace,
        store: RunStore,
        observer: Observer,
        options: RunOptions,
        overrides: Overrides,
        in_process: "InProcessHosts | None" = None,
    ) -> None:
        self.dag_id = dag_id
        self.workspace = workspace
        self.config = config = workspace.config
        self.store = store
        self.observer = observer
        self.options = options
        self.overrides = overrides
        self.masker = masker_for({**config.variables, **overrides.environment})
        self.diagnostics: dict[Diagnostic, None] = {}
        """Those that have been given."""
        self.fake_keys = FakeKeys(dag_id, overrides.fakes)
        self._in_process = in_process
        self._read_on_import: set[str] = set()
        self._lock = threading.RLock()
        self._hosts = contextlib.ExitStack()
        self._loaded: dict[str, tuple[CheckedDag, list[Diagnostic]]] = {}
        self._fingerprints: dict[str, Callable[[], dict[str, str]]] = {}
        self._prepared: dict[object, PreparedDag] = {}
        self._everything: list[Dag] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hosts.close()

    def warn(self, diagnostic: Diagnostic) -> None:
        if diagnostic not in self.diagnostics:
            self.diagnostics[diagnostic] = None
            self.observer.warned(diagnostic)

    def load(self, dag_id: str, run_id: str | None = None) -> tuple[CheckedDag, list[Diagnostic]]:
        """A Dag, and the diagnostics that bear on it. `run_id` is for the refusal."""
        with self._lock:
            if dag_id not in self._loaded:
                project = self.workspace.load(dag_id)
                self._read_on_import.update(name for record in project.records for name in record.variable_names)
                own = [diagnostic for diagnostic in project.diagnostics if diagnostic.dag_id in (None, dag_id)]
                checked = find_dag(project, dag_id, run_id)
                self._loaded[dag_id] = checked, in_order(own)
                self._fingerprints[dag_id] = cache(partial(fingerprints_with_work, checked, project))
            return self._loaded[dag_id]

    def overrides_read_on_import(self) -> set[str]:
        """The names of the given variables and connections that the Dag's files read, or those of one it triggers."""
        for dag_id in (dag_ids := [self.dag_id] if self.overrides.environment else []):
            with contextlib.suppress(Refusal):
                dag_ids += set(triggered_ids(self.load(dag_id)[0].dag)).difference(dag_ids)
        if self.overrides.environment and self.options.follows_assets:
            self.everything()
        return self._read_on_import & self.overrides.environment.keys()

    def runnable(self, dag_id: str, conf: dict[str, Any], run_id: str | None = None) -> CheckedDag:
        checked, diagnostics = self.load(dag_id, run_id)
        if errors := checked.errors or list(_preflight(checked.dag, conf, self.options.pools, self.masker.names)):
            raise Refusal(in_order([*diagnostics, *errors]), dag_id, run_id, len(errors))
        return checked

    def new_run(self, checked: CheckedDag, conf: Conf, logical_date: datetime | None) -> Run:
        """A manual run, which is not in the store yet."""
        now, own_secrets = datetime.now(UTC), Masker(self.masker.names)
        own_secrets.add_named("", conf)
        moment = as_stored(logical_date or now)
        return Run(
            checked.dag.dag_id,
            run_id_for("manual", now),
            moment,
            (moment, moment),
            concealed(conf, own_secrets),
            self.options,
            self._fingerprints_of(checked),
            now.timestamp(),
            run_after=moment,
        )

    def plan(self, run: Run, conf: Conf, rerun: Rerun | None = None, parent: RunPlan | None = None) -> RunPlan:
        """Check a run's Dag for this conf, and start its hosts. The run keeps its fakes, and gains the command's."""
        run_id = run.run_id if rerun else None
        with self._lock:
            checked = self.runnable(run.dag_id, conf, run_id)
            self.learn_conf(run, conf)
            given, errors = self.fake_keys.for_dag(checked.dag)
            if run.dag_id == self.dag_id and not parent:
                errors += self.fake_keys.unmatched(checked.dag, self.everything, self.options.follows_assets)
            if errors:
                raise Refusal(errors, run.dag_id, run_id, len(errors))
            stored = {task_id: fake for task_id, fake in run.fakes.items() if task_id not in given}
            if (key := (run.dag_id, *stored.items())) not in self._prepared:
                prepared = self.prepare(checked, stored | given, run_id)
                own = [diagnostic for diagnostic in self.load(run.dag_id)[1] if diagnostic.dag_id == run.dag_id]
                outline = outline_of(prepared.checked.dag, prepared.checked.handlers, own, self.masker)
                self._prepared[key] = msgspec.structs.replace(prepared, outline=outline.encode())
        prepared = self._prepared[key]
        run.fakes = {task_id: fake.as_stored(self.masker) for task_id, fake in prepared.fakes.items()}
        return RunPlan(run, prepared, conf, rerun, (*parent.ancestors, parent) if parent else ())

    def learn_conf(self, run: Run, conf: Conf) -> None:
        """Mask what a conf has under sensitive names, and whatever else was left out of the run's copy."""
        self.masker.add_named("", conf)
        for secret in secrets_of(run.conf, conf).values():
            self.masker.add(secret)

    def prepare(self, checked: CheckedDag, given_fakes: Mapping[str, Any], run_id: str | None = None) -> PreparedDag:
        """Start the hosts of a Dag that the caller has checked."""
        dag_id, digests = checked.dag.dag_id, self._fingerprints_of(checked)
        learn_secrets(checked, self.masker)
        fakes = Fakes(checked, given_fakes)
        if errors := list(fakes.errors()):
            raise Refusal(errors, dag_id, run_id, len(errors))
        hosts = self._hosts.enter_context(self.workspace.hosts_of(fakes.real_part(), self._in_process))
        if hosts.errors:
            raise Refusal(hosts.errors, dag_id, run_id, len(hosts.errors))
        airflows = {**self.config.airflow_environment, **self.config.environment}
        secrets_host = None
        if checked.handlers and any(map(airflows.get, _SECRETS_BACKENDS)):
            secrets_host = hosts.airflow or self._hosts.enter_context(self.workspace.airflow_for(checked))
        has_operators = hosts.airflow and any(task.kind is Kind.OPERATOR for task in checked.dag.tasks.values())
        is_custom = airflows.get("AIRFLOW__CORE__XCOM_BACKEND", "") not in _AIRFLOWS_XCOM_BACKENDS
        checked = fakes.with_stand_ins()
        if self.overrides.is_test or not self.overrides.retries:
            checked = msgspec.structs.replace(checked, dag=_without_waits(checked.dag, self.overrides.retries))
        return PreparedDag(
            checked,
            _rules_of(checked.dag, self.config),
            hosts,
            fakes.by_task,
            digests,
            secrets_host,
            has_xcom_backend=bool(has_operators and is_custom),
        )

    def _fingerprints_of(self, checked: CheckedDag) -> dict[str, str]:
        """Empty for a `call`, which loads its task by itself and stores no run."""
        return self._fingerprints.get(checked.dag.dag_id, dict)()

    def everything(self) -> list[Dag]:
        """Every Dag of the project. The first call loads all the bundles."""
        with self._lock:
            if self._everything is None:
                project = self.workspace.load()
                self._read_on_import.update(name for record in project.records for name in record.variable_names)
                self._everything = [checked.dag for checked in project.dags.values()]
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


def run_id_for(run_type: str, moment: datetime) -> str:
    """It has no colons, at which bash would split the id while completing it."""
    return f"{run_type}__{moment.astimezone(UTC):%Y%m%dT%H%M%S.%fZ}"


def unused_run_id(store: RunStore, dag_id: str, run_type: str) -> str:
    """For a run that starts now. A test may have stopped the clock."""
    moment = datetime.now(UTC)
    while store.get(dag_id, run_id_for(run_type, moment)):
        moment += timedelta(microseconds=1)
    return run_id_for(run_type, moment)


def learn_secrets(checked: CheckedDag, masker: Masker) -> None:
    """Tell a masker the secrets that are written in a Dag and in its hosts' settings."""
    dag = checked.dag
    for spec in {id(spec): spec for spec in (checked.airflow_host, *checked.hosts.values()) if spec}.values():
        masker.add_environment(spec.env)
    masker.add_named("", dag.params)
    for task in dag.tasks.values():
        masker.add_named("", [task.params, task.call and task.call.arguments])
        for name, argument in task.arguments.items():
            if isinstance(argument.source, Constant):
                masker.add_named(name, argument.source.value)


def _without_waits(dag: Dag, retries: bool) -> Dag:
    """Its tasks are retried at once or, without `retries`, not at all."""
    tasks = dag.tasks.items()
    changed = {i: msgspec.structs.replace(t, retries=Retries(t.retries.count if retries else 0, 0)) for i, t in tasks}
    return msgspec.structs.replace(dag, tasks=changed)


def _rules_of(dag: Dag, config: Config) -> RunRules:
    if dag.run_rules:
        return dag.run_rules

    def in_zone(options: dict[str, Any]) -> dict[str, Any]:
        dates = {name: date for name in ("start_date", "end_date") if (date := options.get(name))}
        return options | {n: d.replace(tzinfo=d.tzinfo or config.timezone).astimezone(UTC) for n, d in dates.items()}

    tasks = {i: task_rules(in_zone(task.options).get, in_zone(dag.options).get) for i, task in dag.tasks.items()}
    max_active_runs = dag.options.get("max_active_runs") or DEFAULT_MAX_ACTIVE_RUNS
    return RunRules(tasks, max_active_runs, bool(dag.options.get("catchup")))


def _preflight(dag: Dag, conf: dict[str, Any], pools: dict[str, int], names: SensitiveNames) -> Iterator[Diagnostic]:
    """What rules out this run of a Dag that has no errors of its own."""
    params = dag.params | conf
    for name, schema in dag.param_schemas.items():
        if name not in params:
            message = f"the param `{name}` has no default"
            yield Diagnostic(Code.INVALID_PARAM, message, dag.location, "give it with --conf", dag.dag_id)
            continue
        for violation in violations(name, params[name], schema, names, is_param=True):
            if violation.is_certain:
                message = f"the param `{name}{violation.steps}` {violation.problem}"
                yield Diagnostic(Code.INVALID_PARAM, message, dag.location, violation.hint, dag.dag_id)
    for task in dag.tasks.values():
        if task.pool_slots > (size := pools.get(task.pool, task.pool_slots)):
            message = f"`{task.task_id}` takes {task.pool_slots} slots of the pool `{task.pool}`, which has {size}"
            yield Diagnostic(Code.USAGE, message, task.location, "raise --pool", dag.dag_id, task.task_id)
