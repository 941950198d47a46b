"""A Celery worker that gives each task a new node, as KubernetesExecutor does. Its arguments are Celery's options.

The task is a process of its own, started with a pod's command. Its home, its temporary folder and its copies of the
bundles are empty, and are deleted when it ends. Of the machine's programs it has only git and a shell.
"""

import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_PROGRAMS = ("git", "sh")
_KEPT = ("AIRFLOW", "AWS_", "LANG", "LC_", "NO_PROXY")


def run_pod(workload: str) -> None:
    """It prints a line of JSON with the seconds from the start of the process to its end."""
    with tempfile.TemporaryDirectory(prefix="pod-") as name:
        disk = Path(name)
        (disk / "workload.json").write_text(workload)
        (disk / "bin").mkdir()
        for program in _PROGRAMS:
            (disk / "bin" / program).symlink_to(str(shutil.which(program)))
        env = {key: value for key, value in os.environ.items() if key.startswith(_KEPT)} | {
            "AIRFLOW_HOME": name,
            "AIRFLOW__COORDINATOR__SOCKET": f"{disk}/absent.sock",
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_STORAGE_PATH": f"{disk}/bundles",
            "AIRFLOW__LOGGING__BASE_LOG_FOLDER": f"{os.environ['AIRFLOW_HOME']}/logs",
            "COORDINATOR_HOME": os.environ["COORDINATOR_HOME"],
            "HOME": name,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{disk / 'bin'}",
            "TMPDIR": name,
        }
        command = [sys.executable, "-m", "airflow.sdk.execution_time.execute_workload", "--json-path=workload.json"]
        began = time.monotonic()
        subprocess.run(command, cwd=disk, env=env, stdout=subprocess.DEVNULL, check=True)
        instance = json.loads(workload)["ti"]
        timing = {key: instance[key] for key in ("dag_id", "task_id")} | {"seconds": time.monotonic() - began}
        os.write(1, f"{json.dumps(timing)}\n".encode())


if __name__ == "__main__":
    broker, backend = (os.environ[f"AIRFLOW__CELERY__{key}"] for key in ("BROKER_URL", "RESULT_BACKEND"))
    # Only the cluster's own environment has Celery.
    app = importlib.import_module("celery").Celery(broker=broker, backend=backend)
    app.task(name="execute_workload")(run_pod)
    app.worker_main(["worker", "--pool=threads", "--concurrency=2", *sys.argv[1:]])
