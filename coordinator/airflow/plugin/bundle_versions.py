"""Finds the folder that holds a try's handler, at one version for the whole run."""

import contextlib
from collections.abc import Iterator
from typing import Any

from coordinator.airflow.compat import core
from coordinator.airflow.plugin.settings import Deployment, Folder, is_stub

VERSION_KEY = "handler_bundle_version"


@contextlib.contextmanager
def handler_folder(instance: Any, deployment: Deployment) -> Iterator[Folder]:
    # `airflow dags test` gives a task instance no bundle.
    own = getattr(instance, "bundle_instance", None)
    folder = Folder(own.name, own.path) if own else deployment.own_folder(instance.task.dag)
    name = deployment.route(instance.task).bundle
    if name is None or name == folder.bundle:
        yield folder
    elif not deployment.bundles.get_bundle(name).supports_versioning:
        yield Folder(name, deployment.fetch(name).path)
    else:
        version = _version_for_run(instance, name, deployment)
        with core.BundleVersionLock(name, version):
            yield Folder(name, deployment.fetch(name, version).path)


def _version_for_run(instance: Any, name: str, deployment: Deployment) -> str | None:
    """Airflow pins only a run's own bundle. For another, each stub records the version as an XCom for the rest."""
    dag = instance.task.dag
    stubs = [t.task_id for t in dag.tasks if is_stub(t) and deployment.route(t).bundle == name]
    # Those upstream have finished, so they are the likeliest to know.
    stubs.sort(key=lambda task_id: task_id not in instance.task.upstream_task_ids)
    if (version := _recorded(instance, stubs)) is None:
        bundle = deployment.fetch(name)
        newest = core.unpack_bundle_version(bundle.get_current_version(), bundle)[0]
        # Another stub may have got there during the fetch.
        version = _recorded(instance, stubs) or newest
    instance.xcom_push(VERSION_KEY, version)
    return version


def _recorded(instance: Any, task_ids: list[str]) -> str | None:
    run = {"dag_id": instance.dag_id, "run_id": instance.run_id, "key": VERSION_KEY}
    return next((v for task_id in task_ids for v in core.XCom.get_all(task_id=task_id, **run) or () if v), None)
