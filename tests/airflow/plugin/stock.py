"""An installation of unmodified Airflow, whichever release the tests are run with, on SQLite."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from textwrap import dedent

from tests.project import TIME_LIMIT, Project, Result

LOADER = "from coordinator.airflow import load_yaml_dags; load_yaml_dags(globals())\n"
OURS = "coordinator.airflow.PythonCoordinator"
AIRFLOWS = "airflow.sdk.coordinators.python.PythonCoordinator"

HAS_IMPORTER = not version("apache-airflow").startswith("3.3.")
IMPORTER = "airflow.sdk.importers.yaml_importer.YamlDagImporter"

_PARSE = """
    import json, pathlib
    from airflow.dag_processing.dagbag import BundleDagBag

    folder = pathlib.Path("dags").absolute()
    bag = BundleDagBag(dag_folder=folder, bundle_path=folder, bundle_name="dags")
    dags = {dag_id: dag.relative_fileloc for dag_id, dag in bag.dags.items()}
    shown = {dag_id: " ".join([*sorted(dag.tags), dag.doc_md or ""]).strip() for dag_id, dag in bag.dags.items()}
    for warning in bag.dag_warnings:
        shown[warning.dag_id] += f"{warning.warning_type} {warning.message}"
    with open("parsed.json", "w") as file:
        json.dump({"dags": dags, "errors": bag.import_errors, "shown": shown}, file)
"""

_TEST = """
    import contextlib, sys
    from airflow.cli.cli_parser import get_parser

    for dag_id in sys.argv[1].split(","):
        arguments = get_parser().parse_args(["dags", "test", dag_id, *sys.argv[2:]])
        with contextlib.suppress(SystemExit):
            arguments.func(arguments)
"""

_XCOMS_IN_FILES = """
    import json, pathlib
    from airflow.sdk.bases.xcom import BaseXCom

    class Files(BaseXCom):
        @staticmethod
        def serialize_value(value, *, key=None, task_id=None, map_index=None, **rest):
            file = pathlib.Path("xcoms", f"{task_id} {map_index} {key}")
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(BaseXCom.serialize_value(value)))
            return str(file)

        @staticmethod
        def deserialize_value(result):
            from airflow.sdk.serde import deserialize

            return deserialize(json.loads(pathlib.Path(result.value).read_text()))
"""


class Stock(Project):
    def __init__(self, root):
        super().__init__(root)
        paths = filter(None, [str(root / "site"), self.env.get("PYTHONPATH")])
        self.env |= {"AIRFLOW_HOME": str(root), "PYTHONPATH": os.pathsep.join(paths)}
        self.set("core", load_examples="False")
        self.set("logging", colored_console_log="False")
        self.set("dag_processor", dag_bundle_storage_path=str(root / "storage"))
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

    def test(self, dag_ids, *options):
        """`airflow dags test` for each of these, with one start of Airflow. Its output."""
        return self.python("-c", dedent(_TEST), ",".join(dag_ids), *options).stdout

    def keep_xcoms_in_files(self):
        """A custom XCom backend, which `xcom` reads."""
        self.write("site/backends.py", _XCOMS_IN_FILES)
        self.set("core", xcom_backend="backends.Files")

    def xcom(self, task_id, key="return_value", index=-1):
        file = self.root / "xcoms" / f"{task_id} {index} {key}"
        return json.loads(file.read_text()) if file.exists() else None

    def parse(self):
        """The bundle `dags`, as the Dag processor would find it: its `dags`, its import `errors`, the `log`, and what
        the UI has `shown` about each Dag.
        """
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
