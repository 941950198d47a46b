"""Runs `scripts/cluster` once, on the examples and a few Dags more."""

import json
import os
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest

from cluster.api import Api
from coordinator.cli.starters import write_starter
from coordinator.readers.config.airflow_cfg import Settings
from tests.airflow.cluster import sources
from tests.airflow.plugin.stock import LOADER
from tests.project import REPOSITORY, SCHEMA, TIME_LIMIT, Project, eventually
from tests.repositories import Repository
from tests.toolchains import require


def versioned(project, dag_id, files):
    """A repository whose first handler commits a new version while the run goes on."""
    repository = Repository(project.root / dag_id)
    handlers = sources.VERSIONED_HANDLERS.format(dag_id=dag_id, path=str(repository.path))
    commit = repository.commit({"code/handlers.py": handlers, "code/version.txt": "one", **files})
    return repository.entry(dag_id, subdir="code"), commit


def configure(project, *entries):
    """The examples' configuration, with more bundles and routes."""
    examples = Settings(REPOSITORY / "config/airflow.cfg", {})
    bundles, coordinators, queues = (
        json.loads(examples.get(*name.split(".")).text)
        for name in ("dag_processor.dag_bundle_config_list", "sdk.coordinators", "sdk.queue_to_coordinator")
    )
    for name, bundle in {"versioned": "other_repository", "released": "releases", "shipped": "shipped"}.items():
        classpath = "airflow.sdk.coordinators.python.PythonCoordinator"
        coordinators[name] = {"classpath": classpath, "kwargs": {"task_handler_bundle_name": bundle}}
    queues |= {"versioned": "versioned", "served": "released", "released_elsewhere": "released", "fresh": "shipped"}
    text = f"""
        [dag_processor]
        dag_bundle_config_list = {json.dumps([*bundles, *entries])}
        [sdk]
        coordinators = {json.dumps(coordinators)}
        queue_to_coordinator = {json.dumps(queues)}
    """
    return project.write("airflow.cfg", text)


class Run:
    def __init__(self, api, path):
        self.api = api
        self.path = path

    @classmethod
    def first(cls, api, dag_id):
        runs = eventually(lambda: api.every(f"dags/{dag_id}/dagRuns", "dag_runs"), TIME_LIMIT)
        return cls(api, f"dags/{dag_id}/dagRuns/{quote(min(run['dag_run_id'] for run in runs))}")

    def finish(self, state="success"):
        def verdict():
            time.sleep(0.5)
            return self.api.verdict(self.path)

        assert eventually(verdict, TIME_LIMIT) == state
        return self

    def instances(self, field):
        found = self.api.instances(self.path)
        return {i["task_id"] + (f"[{i['map_index']}]" if i["map_index"] >= 0 else ""): i[field] for i in found}

    def xcom(self, task_id, key="return_value", index=-1):
        return self.api.call(f"{self.path}/taskInstances/{task_id}/xcomEntries/{key}?map_index={index}")["value"]

    def log(self, task_id, try_number=1):
        return json.dumps(self.api.call(f"{self.path}/taskInstances/{task_id}/logs/{try_number}")["content"])


@dataclass
class Cluster:
    api: Api
    work: Path
    """Where the tests' bundles are."""
    output: Path
    first_commit: str
    releases: Repository
    shipped: Repository
    home = REPOSITORY / ".cluster/airflow"

    def run(self, dag_id):
        return Run.first(self.api, dag_id)

    def run_again(self, dag_id):
        return Run(self.api, self.api.trigger(dag_id)).finish()

    def log(self, program):
        return (REPOSITORY / f".cluster/logs/{program}.log").read_text()

    def command(self, *arguments, knows_bundles=True):
        """What the cluster's own `coordinator` prints."""
        unset = (
            "" if knows_bundles else "unset AIRFLOW_CONFIG AIRFLOW_HOME AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"
        )
        script = f'. {self.home}/environment\n{unset}\nexec coordinator "$@"'
        done = subprocess.run(["sh", "-c", script, "sh", *arguments], cwd=REPOSITORY, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def release(self, bundle, *options):
        return json.loads(self.command("releases", bundle, *options, "--format=json"))["bundles"][0]

    def import_errors(self):
        time.sleep(0.5)
        return {error["filename"]: error["stack_trace"] for error in self.api.every("importErrors", "import_errors")}

    def parse_again(self, dag_id):
        self.api.call(f"parseDagFile/{self.api.call(f'dags/{dag_id}')['file_token']}", method="PUT")


def write_trials(project):
    files = {
        "dags.py": sources.DAGS,
        "misspelt.py": sources.MISSPELT,
        "handlers.py": sources.HANDLERS,
        "frames.py": sources.TABLES_DAG,
        "table_handlers.py": sources.TABLES_HANDLERS,
        "releases.py": sources.RELEASES_DAG,
        "shipped.py": sources.SHIPPED_DAG,
        "linked/handler-host.yaml": sources.LINKING_MANIFEST,
        "linked/handlers.py": "from handler_sdk import task_handler",
        "loader.py": LOADER,
        "good_yaml.yaml": SCHEMA + "dag_id: good_yaml\ntasks: [{id: greet, run: {name: you}}]",
        "bad_yaml.yaml": SCHEMA + "dag_id: bad_yaml\ntasks: [{id: greet, run: {nmae: you}}]",
    }
    for name, text in files.items():
        project.write(f"trials/{name}", text)


def released(project):
    """A repository of handlers whose build copies `version.txt`, and notes where it ran."""
    repository = Repository(project.root / "releases")
    steps = [f"pwd >> {project.root}/builds.txt", "! grep broken version.txt", "cp version.txt built.txt"]
    manifest = f"build: {' && '.join(steps)} && if grep hang version.txt; then sleep 600; fi"
    repository.commit({"handlers.py": sources.RELEASES_HANDLERS, "handler-host.yaml": manifest, "version.txt": "one"})
    return repository


def to_be_published(project):
    repository = Repository(project.root / "shipped")
    write_starter(repository.path, "go")
    (repository.path / "hello.yaml").unlink()
    (repository.path / "handlers").rename(repository.path / "go")
    repository.commit(sources.SHIPPED)
    return repository


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    require("go", "java", "typescript", "uv", "redis-server", "minio")
    project = Project(tmp_path_factory.mktemp("cluster"))
    write_trials(project)
    releases, shipped = released(project), to_be_published(project)
    own, _ = versioned(project, "own_repository", {"code/dags.py": sources.VERSIONED_DAG})
    other, first_commit = versioned(project, "other_repository", {})
    options = [
        "--stay",
        "--config",
        configure(project, own, other, releases.entry("releases", refresh_interval=3), shipped.entry("shipped")),
        "--bundle",
        project.root / "trials",
    ]
    options += ["--bundle", "bundles/weather", "--bundle", "bundles/polyglot", "--bundle", "bundles/tables"]
    options += ["--airflow", release] if (release := os.environ.get("CLUSTER_AIRFLOW")) else []
    output = project.root / "output.txt"
    # Every process of the cluster inherits this, and `project.processes` finds them by it.
    project.home = REPOSITORY / ".cluster/airflow/coordinator"
    env = project.env | {"WORK": str(project.root)}
    with output.open("w") as file:
        command = subprocess.Popen(["scripts/cluster", *options], cwd=REPOSITORY, env=env, stdout=file, stderr=file)

    def printed(pattern):
        assert command.poll() is None, output.read_text()
        return re.search(pattern, output.read_text())

    try:
        api = Api(*eventually(lambda: printed(r"Airflow is at (\S+) .*password (\w+)"), 3 * TIME_LIMIT).groups())
        eventually((project.root / "waiting").exists, TIME_LIMIT)
        api.call(f"{Run.first(api, 'cancelled').path}/taskInstances/stub", {"new_state": "failed"}, "PATCH")
        eventually(lambda: printed("interrupt this command"), TIME_LIMIT)
        yield Cluster(api, project.root, output, first_commit, releases, shipped)
    finally:
        command.send_signal(signal.SIGINT)
        status = command.wait(TIME_LIMIT)
    assert status == 1, "a Dag has an import error, and another was cancelled"
    eventually(lambda: not project.processes(), seconds=20)
