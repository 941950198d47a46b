"""An installation of unmodified Airflow, whichever release the tests are run with, on SQLite."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from textwrap import dedent

from tests.project import TIME_LIMIT, Project, Result

LOADER = "from coordinator.airflow import load_yaml_dags; load_yaml_dags(globals())\n"
OURS = "coordinator.airflow.PythonCoordinator"
AIRFLOWS = "airflow.sdk.coordinators.python.PythonCoordinator"

_PARSE = """
    import json, pathlib
    from airflow.dag_processing.dagbag import BundleDagBag

    folder = pathlib.Path("dags").absolute()
    bag = BundleDagBag(dag_folder=folder, bundle_path=folder, bundle_name="dags")
    dags = {dag_id: dag.relative_fileloc for dag_id, dag in bag.dags.items()}
    with open("parsed.json", "w") as file:
        json.dump({"dags": dags, "errors": bag.import_errors}, file)
"""


class Stock(Project):
    def __init__(self, root):
        super().__init__(root)
        self.env |= {"AIRFLOW_HOME": str(root), "PYTHONPATH": str(root / "site")}
        self.set("core", load_examples="False")
        self.set("logging", colored_console_log="False")
        self.bundles("dags")

    def set(self, section, **settings):
        for key, value in settings.items():
            self.env[f"AIRFLOW__{section}__{key}".upper()] = value if isinstance(value, str) else json.dumps(value)

    def bundles(self, *names):
        local = "airflow.dag_processing.bundles.local.LocalDagBundle"
        entries = [{"name": name, "classpath": local, "kwargs": {"path": str(self.root / name)}} for name in names]
        self.set("dag_processor", dag_bundle_config_list=entries)

    def route(self, **classpaths_and_bundles):
        """By queue."""
        coordinators = {
            queue: {"classpath": classpath, "kwargs": {"task_handler_bundle_name": bundle}}
            for queue, (classpath, bundle) in classpaths_and_bundles.items()
        }
        self.set("sdk", coordinators=coordinators, queue_to_coordinator={queue: queue for queue in coordinators})

    def python(self, *arguments):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.root,
            env=self.env,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIME_LIMIT,
        )
        return Result(done.returncode, done.stdout, "")

    def script(self, source):
        """Its output."""
        result = self.python("-c", dedent(source))
        assert result.status == 0, result.stdout
        return result.stdout

    def airflow(self, *arguments):
        return self.python(Path(sys.executable).with_name("airflow"), *arguments)

    def parse(self):
        """The bundle `dags`, as the Dag processor would find it: its `dags`, its import `errors` and the `log`."""
        log = self.script(_PARSE)
        return json.loads((self.root / "parsed.json").read_text()) | {"log": log}

    def instances(self, dag_id):
        """The state and the try number of each, by id, with `[index]` for a mapped one."""
        with closing(sqlite3.connect(self.root / "airflow.db")) as database:
            database.row_factory = sqlite3.Row
            query = "SELECT * FROM task_instance WHERE dag_id = ? ORDER BY try_number"
            return {_label(dict(row)): (row["state"], row["try_number"]) for row in database.execute(query, [dag_id])}


def _label(row):
    """Airflow 3.4 has renamed the index, and keeps a row for each try."""
    index = row.get("map_index", row.get("region_index"))
    return row["task_id"] + (f"[{index}]" if index >= 0 else "")
