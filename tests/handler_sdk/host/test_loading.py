"""What a Python host imports, when, and what it says about it."""

import os
import shutil
import signal
import zipfile
from textwrap import dedent

import grpc
import pytest

from coordinator.hosts.records.record import read_observed
from handler_sdk import task_handler
from handler_sdk._host.server.sources import first_imports
from tests.project import eventually

PORTABLE = {"TASK_COORDINATOR_PORTABLE": "1"}


def test_handlers_are_named_or_tied_to_a_task_in_every_way_of_writing_it(project, start_host):
    project.handlers('''
        @task_handler
        def bare():
            """Sends it.

            Once.
            """
            return get_current_context()["traceparent"]

        @task_handler()
        def called(): ...

        @task_handler(name="bare_too")
        @task_handler("sales")
        @task_handler("sales", "bare")
        def stacked():
            return "exact"

        @task_handler
        def starry(*rest): ...
    ''')
    host = start_host().describe()

    assert [(h.dag_id, h.task_id, h.handler_name, h.location.line) for h in host.description.handlers] == [
        ("", "", "bare", 3),
        ("", "", "called", 11),
        ("sales", "bare", "", 16),
        ("sales", "stacked", "", 15),
        ("", "", "bare_too", 14),
    ]
    assert host.description.handlers[0].documentation == "Sends it.\n\nOnce."
    assert [error.handler_name for error in host.description.load_errors] == ["starry"]
    assert [host.run("bare").value, host.run("bare", traceparent="00-ab").value] == [None, "00-ab"]
    assert host.run("sales.bare").value == "exact"
    assert host.run("stacked").error == "this host has no handler for `stacked`"


@pytest.mark.parametrize("ids", [{"dag_id": "d", "name": "n"}, {"task_id": "t"}, {"dag_id": ""}, {"name": 3}])
def test_ids_that_make_no_sense_are_refused(ids):
    with pytest.raises(TypeError, match="task_handler"):
        task_handler(**ids)


def counted(name, at_import="", result="None"):
    """A file that notes each time that it is imported."""
    return f"""
        import os, sys, threading, multiprocessing
        with open("imports", "a") as imports: imports.write("{name} ")
        {at_import}

        @task_handler
        def {name}():
            return {result}
    """


def test_only_the_tries_that_need_an_unforkable_file_import_it_again(project, start_host):
    project.write("seven", "7")
    project.write("dags/pooling.py", "import concurrent.futures as f\npool = f.ThreadPoolExecutor(1)\npool.submit(int)")
    project.handlers(counted("a", "import pooling", "pooling.pool.submit(int, '1').result()"), "dags/a.py")
    project.handlers(counted("b", "import pooling", "pooling.pool.submit(int, '2').result()"), "dags/b.py")
    project.handlers(counted("c", "file = open('seven')", "int(file.read())"), "dags/c.py")
    lock = "lock = multiprocessing.get_context('fork').Lock()"
    project.handlers(counted("d", lock, "lock.acquire(block=False)"), "dags/d.py")
    project.handlers(counted("patch", "os.fork = None"), "dags/patch.py")
    project.handlers(counted("light", "", "'pooling' in sys.modules"), "dags/light.py")
    host = start_host().describe("a.py", "b.py", "c.py", "d.py", "patch.py", "light.py")
    assert host.run("light").value is False
    imports = project.write("imports", "")
    project.write("dags/pooling.py", "raise SystemExit('edited')")

    values = [host.run(name).value for name in ("a", "b", "c", "d", "light") * 2]

    assert values == [1, 2, 7, True, False] * 2
    assert imports.read_text() == "a b c d " * 2
    assert (host.run("light").pauses, host.run("c").pauses) == ([], [True, False])
    thread, file, patch = sorted(host.description.notices)
    assert patch.startswith("importing `patch.py` replaces parts of the standard library")
    assert thread.startswith("importing `a.py` leaves a thread running (ThreadPoolExecutor")
    assert file.startswith("importing `c.py` leaves a file or socket open") and "move the cause" in file


@pytest.mark.parametrize(("isolation", "env"), [("spawn", {}), ("fork", PORTABLE)])
def test_without_forking_a_try_imports_only_its_own_file_and_never_early(project, start_host, isolation, env):
    project.write("dags/a.py", "import yaml\nfrom handler_sdk import *\n" + dedent(counted("a", "", "os.getpid()")))
    seen = "['yaml' in sys.modules, os.environ.get('GRPC_ENABLE_FORK_SUPPORT'), threading.active_count()]"
    project.handlers(counted("b", "assert not os.path.exists('broken')", seen), "dags/b.py")
    host = start_host(**env).describe(isolation=isolation)
    imports = project.write("imports", "")

    assert len({host.run("a").value for _ in range(3)}) == 3
    assert host.run("b").value == [False, None, 1]
    assert imports.read_text() == "a a a b "
    project.write("broken", "")
    assert "b.py could not be imported again: AssertionError" in host.run("b").error


def test_without_linux_workers_still_die_with_a_front_that_is_killed(project, start_host):
    project.handlers("""
        import os, signal, subprocess, time

        @task_handler
        def strike(front: int):
            subprocess.Popen(["sleep", "600"])
            os.kill(front, signal.SIGKILL)
            time.sleep(600)
    """)
    host = start_host(**PORTABLE).describe()

    with pytest.raises(grpc.RpcError):
        host.run("strike", front=host.process.pid)

    assert host.process.wait() == -signal.SIGKILL
    eventually(lambda: not project.processes())
    shutil.rmtree(host.folder)


def test_only_what_a_file_could_not_have_prepared_for_is_imported_ahead():
    source = b'''"""About."""
import os, numpy.linalg as la
from airflow.sdk import task_handler
from pandas import DataFrame
os.environ["POLARS_MAX_THREADS"] = "1"
import polars
'''
    assert first_imports(source) == (("numpy.linalg", ()), ("pandas", ("DataFrame",)))
    assert first_imports(b"import (") == ()


def test_a_host_on_standby_has_imported_libraries_but_reads_the_users_files_afresh(project, start_host):
    project.write("dags/helper.py", "WORD = 'old'")
    project.write("dags/h.py", "import yaml\nimport helper\nimport click")
    host = start_host().describe("h.py", standby=True)
    assert not host.description.handlers
    project.write("dags/helper.py", "WORD = 'new'")
    project.handlers(counted("h", "import helper", "[helper.WORD, 'yaml' in sys.modules]"), "dags/h.py")

    assert host.describe("h.py").run("h").value == ["new", True]


def test_settings_paths_and_held_files_reach_the_users_code(project, start_host):
    project.write("plugins/tool.py", "NAME = 'tool'")
    project.write("elsewhere/broken.py", "1 / 0")
    project.write("dags/uses_broken.py", "import broken")
    lazy = project.write("dags/lazy.py", "WORD = 'old'")
    project.handlers("""
        import configparser, os, subprocess
        import tool
        SHORT = os.environ["SHORT"]

        @task_handler
        def read():
            import lazy
            config = configparser.ConfigParser()
            config.read(os.environ["AIRFLOW_CONFIG"])
            subprocess.run(["true"], check=True)
            return [SHORT, tool.NAME, lazy.WORD, config["team"]["long__text"], len(os.environ["LONG"])]
    """)
    long = "100% of\n" * 25_000 + "it"
    environment = {"SHORT": "s", "LONG": long, "AIRFLOW__TEAM__LONG__TEXT": long, "AIRFLOW_CONFIG": os.devnull}
    host = start_host(PYTHONPATH=str(project.root / "elsewhere")).describe(
        "handlers.py", "uses_broken.py", environment=environment, paths=[f"{project.root}/plugins"], held=[str(lazy)]
    )
    lazy.write_text("WORD = 'new'")

    assert host.run("read").value == ["s", "tool", "old", long, len(long)]
    records = read_observed(host.description.extension, "dags", "host").records
    assert sorted(os.path.relpath(file, project.root) for record in records for file in record.modules) == [
        "dags/handlers.py",
        "dags/uses_broken.py",
        "elsewhere/broken.py",
        "plugins/tool.py",
    ]
    assert not (project.root / "plugins/__pycache__").exists()


@pytest.mark.parametrize("isolation", ["fork", "spawn"])
def test_each_zip_file_has_its_own_modules(project, start_host, isolation):
    body = """
        import multiprocessing, pkgutil
        from handler_sdk import task_handler
        import kit

        def lazily():
            from kit.late import WORD
            return WORD

        @task_handler(name=kit.NAME)
        def work():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return [lazily(), pool.apply(lazily), pkgutil.get_data("kit", "data.txt").decode()]
    """
    for name in ("one", "two", "plain"):
        members = {"main.py": dedent(body), "kit/__init__.py": f"NAME = '{name}'", "kit/late.py": f"WORD = '{name}'"}
        members["kit/data.txt"] = name
        if name == "plain":
            for member, text in members.items():
                project.write(f"dags/{member}", text)
            continue
        with zipfile.ZipFile(project.write(f"dags/{name}.zip", b""), "w") as archive:
            for member, text in members.items():
                archive.writestr(member, text)
    project.write("dags/damaged.zip", "PK")
    host = start_host().describe(
        "one.zip/main.py", "main.py", "two.zip/main.py", "damaged.zip/x.py", isolation=isolation
    )

    for name in ("one", "two", "plain"):
        assert host.run(name).value == [name] * 3
    assert host.description.handlers[0].location.file == str(host.bundle / "one.zip/main.py")
    assert [error.message for error in host.description.load_errors] == ["it cannot be read: File is not a zip file"]


def test_a_failed_import_hints_at_its_cause(project, start_host):
    project.write("requirements.txt", "")
    held = [str(project.write("dags/team/phrases/text.py", "")), str(project.write("dags/email/sender.py", ""))]
    hints = {
        "import phrases.text": "import it as `team.phrases`",
        "import email.sender": "the installed module `email` hides the bundle's email",
        "import not_installed": f"pip install -r {project.root}/requirements.txt",
        "from . import sibling": "a relative import cannot leave a package",
        "import os; os.environ['WAREHOUSE']": "the environment variable `WAREHOUSE` is not set",
        "from airflow.providers.microsoft.azure.hooks import x": "pip install apache-airflow-providers-microsoft-azure",
        "import airflow.providers.standard.nothing": "the installed release of that provider does not have it",
        "import airflow.contrib.hooks": "it may be written for Airflow 2",
    }
    for number, source in enumerate(hints):
        project.write(f"dags/f{number}.py", source)

    errors = start_host(AIRFLOW_HOME=str(project.home)).describe(held=held).description.load_errors

    for error, hint in zip(errors, hints.values(), strict=True):
        assert hint in error.message


def test_a_host_on_standby_starts_afresh_if_a_library_has_loaded_code_that_has_since_changed(project, start_host):
    project.write("config/policy.py", "WORD = 'old'")
    project.write(
        "dags/h.py",
        "import framework\nimport handler_sdk\nhandler_sdk.task_handler(name='h')(lambda: framework.policy.WORD)",
    )
    project.write("site-packages/framework.py", "import policy\nopen('imported', 'w').close()")
    settings = {"paths": [str(project.root / "config")]}
    host = start_host(PYTHONPATH=str(project.root / "site-packages")).describe(standby=True, **settings)
    eventually((project.root / "imported").exists)
    project.write("config/policy.py", "WORD = 'new'")

    assert host.describe(**settings).run("h").value == "new"
