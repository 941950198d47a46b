"""A build store in object storage. fsspec's `dir://` stands in for it here, and the cluster's tests use S3."""

import json
import shutil

from msgspec.structs import replace

from coordinator.airflow.object_storage import read_object
from coordinator.hosts.daemon.client import Client

STORE = "dir://builds"
HANDLERS = """
    import os, pathlib

    @handler
    def look():
        names = sorted(name for name in os.environ if name.startswith(("AIRFLOW_VAR_", "AIRFLOW_CONN_")))
        return [pathlib.Path(__file__).with_name("made").read_text(), *names]
"""


def test_a_server_fetches_through_its_client_or_by_itself_and_its_hosts_get_no_credentials(node, project, monkeypatch):
    manifest = "build: cp ../../toolchain made\npass_env: AIRFLOW_VAR_NAMED"
    project.write("dags/team/handler-host.yaml", manifest)
    project.handlers(HANDLERS, "dags/team/own.py")
    bucket = {"path": str(project.root), "target_protocol": "file", "target_options": {"auto_mkdir": True}}
    project.env["FSSPEC_DIR"] = json.dumps(bucket)
    toolchain = project.write("toolchain", "built")
    [host] = project.json("build", "--store", STORE).report["hosts"]
    toolchain.unlink()
    for name in ("AIRFLOW_VAR_NAMED", "AIRFLOW_VAR_OTHER", "AIRFLOW_CONN_SHOP"):
        monkeypatch.setenv(name, "http://shop")
    node.place = replace(node.place, build_store=STORE)

    def outcome(reader):
        (project.root / "dags/team/made").unlink(missing_ok=True)
        client = Client(reader)
        try:
            ended = node.outcome("look", client)
        finally:
            client.close()
        return ended.failure.message or json.loads(ended.success.value)

    def read_here(uri, most):
        return read_object(uri.replace("dir://", f"file://{project.root}/"), most)

    assert outcome(read_here) == ["built", "AIRFLOW_VAR_NAMED"]
    monkeypatch.setenv("FSSPEC_DIR", json.dumps(bucket))
    assert outcome(None) == ["built", "AIRFLOW_VAR_NAMED"]
    shutil.rmtree(project.root / "builds")
    assert f"the build store has no entry `{host['keys'][0]}`" in outcome(read_here)
