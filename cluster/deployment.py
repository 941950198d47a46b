"""Airflow's API server, scheduler and Dag processor, three Celery workers, and `coordinator serve`.

The third worker is that of `cluster.pods`. The scheduler also has a LocalExecutor, for the tasks that ask for it.
"""

import contextlib
import fcntl
import json
import os
import secrets
import shlex
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluster import stores
from cluster.api import Api
from cluster.processes import ClusterError, Processes
from coordinator.readers.config.airflow_cfg import Settings

REPOSITORY = Path(__file__).resolve().parents[1]
AIRFLOW = "3.3.2"

_LOCAL_BUNDLE = "airflow.dag_processing.bundles.local.LocalDagBundle"
_FIRST_QUEUE = "served"
"""The first worker takes this besides `default`, so that a routed queue can have `coordinator serve`."""
_SECOND_QUEUE = "other"
POD_QUEUE = "fresh"
_S3_PROVIDER = "apache-airflow-providers-amazon[s3fs]"
_SETTINGS = {
    "api.host": "127.0.0.1",
    "api.workers": "1",
    "celery.worker_concurrency": "3",
    "core.dags_are_paused_at_creation": "False",
    "core.executor": "CeleryExecutor,LocalExecutor",
    "core.load_examples": "False",
    # LocalExecutor starts this many processes.
    "core.parallelism": "8",
    "core.simple_auth_manager_users": "admin:admin",
    "celery.sync_parallelism": "1",
    # Airflow 3.3 ignores this, and loads YAML through each bundle's loader file.
    "dag_processor.dag_importer_configs": '["airflow.sdk.importers.yaml_importer.YamlDagImporter"]',
    "scheduler.scheduler_idle_sleep_time": "0.25",
    "scheduler.use_job_schedule": "False",
    # On two cores, the API server can be slow to answer while every Dag starts at once.
    "workers.execution_api_timeout": "60",
}


@dataclass(frozen=True)
class Cluster:
    api: Api
    password: str
    processes: Processes
    environment: Mapping[str, str]
    """That of Airflow's own programs, which are first on its PATH."""
    dag_ids: list[str]
    """The Dags that can run. Airflow has loaded them."""
    errors: list[Any]
    """What `coordinator check` found wrong with the rest."""


@contextlib.contextmanager
def running(
    config: Path | None,
    bundles: Sequence[Path],
    announce: Callable[[str], None],
    airflow: str = AIRFLOW,
    settings: Mapping[str, str] | None = None,
) -> Iterator[Cluster]:
    """`settings` are Airflow's, by `section.key`. Relative paths in `config` are read from the working directory."""
    postgres, redis = stores.find_programs()
    minio = shutil.which("minio")
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(_claimed(REPOSITORY / ".cluster"))
        home = folder / "airflow"
        # Sockets need a short path, and PostgreSQL's user may not be allowed into the repository.
        scratch, data = (Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cluster-"))) for _ in range(2))
        bundle_list, queues = _read_config(config, bundles)
        processes = Processes(folder / "logs")
        stack.callback(_stop, processes)
        announce(f"installing Airflow {airflow}; the logs are in {folder / 'logs'}")
        programs = _install(processes, folder / f"venv-{airflow}", airflow, [_S3_PROVIDER] if minio else [])

        announce("starting PostgreSQL and Redis")
        password, (api_port, postgres_port, redis_port, minio_port) = secrets.token_hex(12), stores.free_ports(4)
        url = f"http://127.0.0.1:{api_port}"
        database = stores.start_postgres(processes, postgres, data, postgres_port, secrets.token_hex(12))
        (home / "passwords.json").write_text(json.dumps({"admin": password}))
        (home / "airflow.cfg").write_bytes(config.read_bytes() if config else b"")
        own = {
            "api.base_url": url,
            "api.port": str(api_port),
            "api.secret_key": secrets.token_hex(32),
            "api_auth.jwt_secret": secrets.token_hex(64),
            "celery.broker_url": stores.start_redis(processes, redis, scratch, redis_port, secrets.token_hex(12)),
            "celery.result_backend": f"db+postgresql+psycopg2://{database}",
            "coordinator.socket": str(scratch / "serve.sock"),
            "core.execution_api_server_url": f"{url}/execution/",
            "core.simple_auth_manager_passwords_file": str(home / "passwords.json"),
            "dag_processor.dag_bundle_config_list": json.dumps(bundle_list),
            "dag_processor.dag_bundle_storage_path": str(home / "bundles"),
            "database.sql_alchemy_conn": f"postgresql+psycopg2://{database}",
        }
        env = _environment(home, programs, {**_SETTINGS, **own, **(settings or {})})
        if minio:
            announce("starting MinIO, for the files that tasks hand to each other")
            env |= stores.start_minio(processes, minio, home, minio_port, secrets.token_hex(12))
        else:
            announce("`minio` is not on PATH, so files are kept in a folder")
            env["AIRFLOW__COORDINATOR__FILE_STORE"] = (home / "files").as_uri()

        announce("creating Airflow's tables, and building and checking the bundles")
        report = _prepare(processes, programs, env, home / "check.json")
        env["AIRFLOW__COORDINATOR__BUILD_STORE"] = f"{env['AIRFLOW__COORDINATOR__FILE_STORE']}-builds"
        _save_environment(env, home / "environment")
        announce(f"starting Airflow, with workers for `default`, for `{POD_QUEUE}` and for `{'`, `'.join(queues)}`")
        _start_airflow(processes, programs, env, queues, scratch)
        api = processes.wait_for("the API server", lambda: _connect(url, password))
        errors = [diagnostic for diagnostic in report["diagnostics"] if diagnostic["severity"] == "error"]
        wanted = set(report["dags"]) - {error["dag_id"] for error in errors}
        processes.wait_for("the Dags", lambda: wanted <= {dag["dag_id"] for dag in api.every("dags", "dags")})
        yield Cluster(api, password, processes, env, sorted(wanted), errors)


@contextlib.contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    folder.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ClusterError(f"another cluster is using {folder}") from None
        for name in ("airflow", "logs"):
            shutil.rmtree(folder / name, ignore_errors=True)
            (folder / name).mkdir()
        yield folder


def _read_config(config: Path | None, bundles: Sequence[Path]) -> tuple[list[Any], list[str]]:
    """The bundles, and the queues of the second worker."""
    settings = Settings(config, {})
    listed, routed = (
        settings.get("dag_processor", "dag_bundle_config_list"),
        settings.get("sdk", "queue_to_coordinator"),
    )
    added = [{"name": path.name, "classpath": _LOCAL_BUNDLE, "kwargs": {"path": str(path)}} for path in bundles]
    queues = {*(settings.parse_json(routed) if routed else ()), _SECOND_QUEUE} - {"default", _FIRST_QUEUE, POD_QUEUE}
    return [*(settings.parse_json(listed) if listed else ()), *added], sorted(queues)


def _install(processes: Processes, venv: Path, airflow: str, others: Sequence[str]) -> Path:
    """The folder of the programs. This package is installed anew each time, as a user would install it."""
    if not shutil.which("uv"):
        raise ClusterError("`uv` is not installed: run `pip install uv`")
    processes.run("venv", "uv", "venv", "--allow-existing", "--python", sys.executable, venv, env=os.environ)
    is_overridden = airflow == "3.4.1"
    packages = (
        *(("--override", REPOSITORY / "scripts/airflow-3.4.1.txt") if is_overridden else ()),
        "apache-airflow[celery,git,postgres,redis,sqlite]" + (">=3.4.0b2,<=3.4.1" if is_overridden else f"=={airflow}"),
        "psycopg2-binary",
        "pandas",
        "pyarrow",
        REPOSITORY,
    )
    options = ("--python", venv / "bin/python", "--compile-bytecode", "--reinstall-package=task-coordinator")
    processes.run("install", "uv", "pip", "install", *options, *packages, *others, env=os.environ)
    return venv / "bin"


def _environment(home: Path, programs: Path, settings: Mapping[str, str]) -> dict[str, str]:
    """None of the caller's own Airflow configuration gets through."""
    env = {
        k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW__", "AIRFLOW_CONFIG", "AWS_", "PYTHONPATH"))
    }
    env |= {f"AIRFLOW__{name.replace('.', '__')}".upper(): value for name, value in settings.items()}
    return env | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONFIG": str(home / "airflow.cfg"),
        "COORDINATOR_HOME": str(home / "coordinator"),
        "NO_PROXY": ",".join(filter(None, ["127.0.0.1", env.get("NO_PROXY")])),
        "PATH": f"{programs}{os.pathsep}{env['PATH']}",
    }


def _save_environment(env: Mapping[str, str], file: Path) -> None:
    """For a shell, in which `airflow` and `coordinator` are then the cluster's."""
    changed = {name: value for name, value in env.items() if os.environ.get(name) != value}
    file.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in changed.items()))


def _prepare(processes: Processes, programs: Path, env: dict[str, str], file: Path) -> Any:
    """The report of `coordinator check`, which says what Airflow should find."""
    with file.open("wb") as stdout:
        processes.launch("check", programs / "coordinator", "check", "--format=json", env=env, stdout=stdout)
    processes.run("migrate", programs / "airflow", "db", "migrate", env=env)
    processes.finish("check", accepted=(0, 1, 2))
    if not (report := json.loads(file.read_bytes()))["dags"]:
        raise ClusterError("\n".join(["there is no Dag to run", *(d["message"] for d in report["diagnostics"])]))
    return report


def _start_airflow(processes: Processes, programs: Path, env: dict[str, str], queues: list[str], scratch: Path) -> None:
    airflow = programs / "airflow"
    processes.start("serve", programs / "coordinator", "serve", env=env)
    processes.start("api-server", airflow, "api-server", env=env)
    processes.start("scheduler", airflow, "scheduler", "--skip-serve-logs", env=env)
    processes.start("dag-processor", airflow, "dag-processor", env=env)
    # The second worker stands for another node, which has its own copies of the bundles and no `coordinator serve`.
    alone = env | {
        "AIRFLOW__COORDINATOR__SOCKET": str(scratch / "absent.sock"),
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": f"{env['AIRFLOW_HOME']}/bundles-of-worker-2",
    }
    alone["AIRFLOW__COORDINATOR__ENVIRONMENTS_FOLDER"] = f"{env['AIRFLOW_HOME']}/environments-of-worker-2"
    quiet = ("--without-mingle", "--without-gossip")
    for name, served, own in (("worker-1", f"default,{_FIRST_QUEUE}", env), ("worker-2", ",".join(queues), alone)):
        options = (f"--queues={served}", f"--celery-hostname={name}@localhost", f"--pid={scratch / name}.pid")
        processes.start(name, airflow, "celery", "worker", *options, "--skip-serve-logs", *quiet, env=own)
    pods = (programs / "python", "-P", Path(__file__).with_name("pods.py"))
    processes.start("pods", *pods, f"--queues={POD_QUEUE}", "--hostname=pods@localhost", *quiet, env=env)


def _connect(url: str, password: str) -> Api | None:
    with contextlib.suppress(OSError):
        return Api(url, password)
    return None


def _stop(processes: Processes) -> None:
    """Those that others depend on go last. Another interrupt must not leave any of them running."""
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    processes.stop("worker-1", "worker-2", "pods", "scheduler", "dag-processor", "check", "migrate")
    processes.stop("api-server", "serve")
    # To PostgreSQL, SIGTERM means waiting for every client to leave.
    processes.stop(number=signal.SIGINT)
    for number, handler in handlers.items():
        signal.signal(number, handler)
