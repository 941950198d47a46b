"""Which Python files a host is given to import."""

import os
import zipfile

from coordinator.hosts.local.spec import HostOptions
from coordinator.hosts.plan import BundlePlan
from coordinator.model.limits import Limits

WRAPPER = "from handler_sdk import task_handler\ndef step(function): return task_handler(function)\n"
JOBS = """
from handler_sdk import task_handler, task_handler as declare
HOOKS = {}
HOOKS["step"] = task_handler

class Job:
    def __init_subclass__(cls): task_handler(cls.run)

class Toolkit:
    def add(self, function): return task_handler(function)

toolkit = Toolkit()

@task_handler
def work(): return rate()

def rate(): ...
"""
LIBRARIES = "venv/lib/site-packages"
OUTSIDE = {
    "include/steps.py": WRAPPER,
    "plugins/team_steps.py": "from include.steps import step",
    f"{LIBRARIES}/kit/__init__.py": '"""import nonsense here"""\ntry:\n    from .a import (\n  step,\n)\nexcept: pass',
    f"{LIBRARIES}/kit/a.py": "def early(): ...\nfrom other_kit.core import step",
    f"{LIBRARIES}/other_kit/core.py": "from airflow.sdk import task_handler as step",
    f"{LIBRARIES}/sdk_user.py": "from handler_sdk import Connection",
    f"{LIBRARIES}/queues.py": "def work(task_handler): ...",
    "dags/.airflowignore": "ignored_*.py",
    "dags/ignored_jobs.py": JOBS,
    "dags/ignored_wrapper.py": WRAPPER,
}
IMPORTED = {
    "dag.py": "from AirFlow import DAG",
    "assets.py": "from airflow.sdk import Asset",
    "comment.py": "# task_handler",
    "utf16.py": "import handler_sdk  # task_handler".encode("utf-16"),
    "lib/wrapper.py": WRAPPER,
    "lib/deep/relative.py": "from ..ring_a import step",
    "in_function.py": "def register():\n    import json, lib.wrapper as w\n    w.step(print)",
    "by_name.py": "import importlib\nkit = importlib.import_module('lib.wrapper')",
    "by_changed_path.py": "import sys; sys.path.append('lib'); import wrapper; wrapper.step(print)",
    "by_root.py": "from dags.lib import wrapper\n@wrapper.step\ndef work(): ...",
    "by_include.py": "from include.steps import step",
    "by_plugin.py": "from team_steps import *\nstep(print)",
    "by_library.py": "from kit import step",
    "by_ignored.py": "import ignored_wrapper as w; getattr(w, NAME)(print)",
    "jobs.py": JOBS,
    "by_base_class.py": "from jobs import Job\nclass Mine(Job): ...",
    "by_instance.py": "import jobs\njobs.toolkit.add(print)",
    "by_table.py": "from jobs import HOOKS\nHOOKS['step'](print)",
    "by_new_name.py": "from jobs import declare\ndeclare(print)",
    "by_made_decorator.py": "from jobs import work\n@work\ndef other(): ...",
    "for_ignored_handlers.py": "import ignored_jobs",
    "newer_python.py": "from lib.wrapper import step\r\nthis is not ? Python\r\n",
}
SKIPPED = {
    "purge.py": "import json, sys, yaml, pydantic, absent\nfrom lib.plain import x",
    "lib/plain.py": "import purge",
    "tests/conftest.py": "import sys\nsys.modules['billing'] = None",
    "hooks.py": "from airflow.utils.log.file_task_handler import FileTaskHandler",
    "driver.py": "from coordinator import Project",
    "documented.py": '"""Like this:\n\nfrom lib.wrapper import step\n"""',
    "worker.py": "import queues",
    "lib/ring_a.py": "from . import ring_b",
    "lib/ring_b.py": "from . import ring_a\nfrom .wrapper import *",
    "calls_a_handler.py": "from jobs import work, rate\nwork()",
    "calls_by_module.py": "import jobs\njobs.work()",
    "takes_a_variable.py": "from handler_sdk import Variable\nVariable.get('x')",
    "uses_the_sdk.py": "import sdk_user",
}


def planned(files, **options):
    root, limits = files.root / "dags", Limits(max_file_bytes=1000)
    options = HostOptions(
        files.root,
        {"PYTHONPATH": LIBRARIES},
        paths_before=(files.root / "plugins",),
        paths_after=(files.root,),
        **options,
    )
    plan = BundlePlan("dags", root, "glob", limits, options)
    [spec] = plan.specs
    return {os.path.relpath(file, root) for file in spec.files}, plan.diagnostics


def test_a_file_is_imported_only_if_it_may_hold_a_dag_or_reach_the_decorator(files):
    for name, text in (OUTSIDE | {f"dags/{name}": text for name, text in (IMPORTED | SKIPPED).items()}).items():
        files.write(name, text)

    assert planned(files)[0] == set(IMPORTED)
    assert planned(files, safe_mode=False)[0] == {*IMPORTED, *SKIPPED}

    files.write("dags/lib/plain.py", WRAPPER)
    assert planned(files)[0] == {*IMPORTED, "lib/plain.py"}


def test_a_zip_file_gives_its_top_files_and_is_held_to_the_limits(files):
    archives = {
        "good": {
            "dag.py": "airflow dag",
            "work.py": "from zipped.a import step",
            "zipped/a.py": WRAPPER,
            "script.py": "",
        },
        "data": {"rows.csv": "x" * 5000, "../escape.py": "airflow dag"},
        "bomb": {"dag.py": "airflow dag", "deep/big.py": " " * 5000},
    }
    files.write("dags/not_really.zip", "text")
    for name, members in archives.items():
        with zipfile.ZipFile(files.root / f"dags/{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for member, text in members.items():
                archive.writestr(member, text)

    imported, [diagnostic] = planned(files)

    assert imported == {"good.zip/dag.py", "good.zip/work.py"}
    assert (diagnostic.code, diagnostic.file) == ("limit-exceeded", str(files.root / "dags/bomb.zip/deep/big.py"))
