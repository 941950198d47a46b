"""What is imported again, and what is taken from a file's record."""

import os
import threading
import zipfile

import pytest

from coordinator import CoordinatorError, Project

NOTING = "open('imported', 'a').write(__name__ + ' ')\n"


@pytest.fixture
def cold(project):
    """Checks as a new command would. Returns the files that were imported, and the tasks at fault."""

    def check():
        imported = project.write("imported", "")
        with Project(directory=project.root, home=project.home) as api:
            diagnostics = api.check()
        return sorted(imported.read_text().split()), [each.task_id or each.code.slug for each in diagnostics]

    return check


def typed(project, name, at_top, annotation="Kind"):
    """A handler whose parameter has the type that the top of its file gives it."""
    project.handlers(f"{NOTING}import os\n{at_top}\n@handler\ndef {name}(n: {annotation}): ...", f"dags/{name}.py")


def stubs(project, names):
    project.dag("tasks:\n" + "".join(f"  - {{id: {name}, run: {{n: 2}}}}\n" for name in names))


def rewrite_unnoticeably(path, old, new):
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_a_file_is_imported_again_only_when_something_that_it_read_has_changed(project, cold, monkeypatch):
    stubs(project, "abcdefg")
    kinds = project.write("dags/kinds.py", "Kind = int")
    data = project.write("elsewhere/kind.txt", "int")
    typed(project, "a", "from kinds import Kind")
    typed(project, "b", "import importlib; Kind = importlib.import_module('kin' + 'ds').Kind")
    typed(project, "c", "Kind = eval(open('elsewhere/kind.txt').read())")
    typed(project, "d", "Kind = str if os.environ.get('STAGE') else int")
    typed(project, "e", "Kind = str if os.path.exists('marker') else int")
    typed(project, "f", "Kind = str if len(os.listdir('elsewhere')) > 1 else int")
    typed(project, "g", "try: from optional import Kind\nexcept ImportError: Kind = int")
    assert cold() == (list("abcdefg"), [])
    assert cold() == ([], [])

    rewrite_unnoticeably(kinds, "int", "str")
    assert cold() == (["a", "b"], list("ab"))
    rewrite_unnoticeably(data, "int", "str")
    monkeypatch.setenv("STAGE", "prod")
    monkeypatch.setenv("UNREAD", "1")
    assert cold() == (["c", "d"], list("abcd"))
    for name in ("marker", "elsewhere/more", "dags/optional.py"):
        project.write(name, "Kind = str")
    assert cold() == (list("efg"), list("abcdefg"))
    monkeypatch.setenv("AIRFLOW__COORDINATOR__CACHE", "False")
    assert cold() == (list("abcdefg"), list("abcdefg"))


def test_where_there_is_doubt_a_file_is_imported_by_every_check(project, cold):
    project.write("data.csv", "n\n1\n")
    project.write("dags/dates.py", "from datetime import date\nTODAY = date.today()")
    doubts = {
        "clock": "from datetime import datetime; datetime.now()",
        "helper": "import dates",
        "helper_too": "import dates",
        "library_clock": "import pendulum; pendulum.now()",
        "native": "import pyarrow.csv; pyarrow.csv.read_csv('data.csv')",
        "network": "import socket; socket.socket().connect_ex(('127.0.0.1', listener.getsockname()[1]))",
        "numpy_draw": "import numpy.random; numpy.random.rand()",
        "process": "import subprocess; subprocess.run(['true'])",
        "random_draw": "import random; random.choice('ab')",
        "random_id": "import uuid; uuid.uuid4()",
    }
    doubts["network"] = "import socket; listener = socket.create_server(('127.0.0.1', 0))\n" + doubts["network"]
    sure = {
        "logs": "import logging; logging.getLogger('x').warning('loading')",
        "reads": "import csv, yaml; list(csv.reader(open('data.csv')))",
        "seeded": "import random; random.Random(3).choice('ab')",
        "timed": "import time, datetime; time.gmtime(0); datetime.datetime(2026, 1, 1).strftime('%Y')",
    }
    stubs(project, doubts | sure)
    for name, code in (doubts | sure).items():
        typed(project, name, code, "int")

    assert cold() == (sorted(doubts | sure), [])
    assert cold() == (sorted(doubts), [])


def test_no_file_sees_what_its_neighbours_did_and_an_untouched_helper_runs_once(project, cold):
    project.write("dags/settings.py", "KINDS = {'n': int}\nclass Own: kind = int")
    project.write("dags/constant.py", f"{NOTING}Kind = int")
    project.write("dags/cached.py", "import functools\n@functools.cache\ndef kind(): return eval(open('kind').read())")
    project.write("kind", "int")
    for team, kind in (("one", "int"), ("two", "str")):
        project.write(f"{team}/utils.py", f"Kind = {kind}")
    files = {
        "a": "import constant, settings; settings.KINDS['n'] = str; Kind = int",
        "b": "import constant, settings; Kind = settings.KINDS['n']; settings.Own.kind = str",
        "c": "from settings import Own; Kind = Own.kind; os.environ['LEFT'] = '1'",
        "d": "import builtins; builtins.left = str; Kind = str if 'LEFT' in os.environ else int",
        "e": "import builtins; Kind = getattr(builtins, 'left', int)",
        "f": "import sys; sys.path.insert(0, 'one'); from utils import Kind",
        "g": "import sys; sys.path.insert(0, 'two'); from utils import Kind",
        "h": "import cached; Kind = cached.kind()",
        "i": "import cached; Kind = cached.kind()",
    }
    stubs(project, files)
    for name, code in files.items():
        typed(project, name, code)

    assert cold() == (sorted([*files, "constant"]), ["g"])
    project.write("kind", "str")
    assert cold() == (["h", "i"], ["g", "h", "i"])


def test_a_module_that_cannot_run_twice_in_a_process_gives_no_false_error(project, cold):
    project.write("dags/metrics.py", "import json\nassert not hasattr(json, 'metric')\njson.metric = 1\nSEEN = []")
    stubs(project, "abc")
    for name in "abc":
        typed(project, name, "import metrics; metrics.SEEN.append(1)", "int")

    assert cold()[1] == []


def test_handlers_that_several_files_import_count_once_and_outlive_the_first(project, cold):
    project.write("dags/.airflowignore", "ignored.py")
    project.handlers("@handler\ndef a(n: int): ...", "dags/ignored.py")
    project.handlers("@handler\ndef b(n: int): ...", "venv/site-packages/installed.py")
    stubs(project, "ab")
    importer = "# task_handler\nimport sys; sys.path.append('venv/site-packages')\nimport ignored, installed"
    for name in ("first", "second"):
        project.write(f"dags/{name}.py", importer)
    assert cold()[1] == []
    (project.root / "dags/first.py").unlink()
    assert cold()[1] == []


def test_records_hold_no_secret_and_may_be_damaged_or_shared(project, cold, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "opensesame")
    project.write("secrets.json", "abracadabra")
    stubs(project, "abcd")
    typed(project, "a", "", "int, word=os.environ['SHOP_TOKEN'][::-1]")
    typed(project, "b", "", "int, word=open('secrets.json').read()")
    typed(project, "c", "", "int, options={'password': 'hunter22'}")
    typed(project, "d", "", "int")
    cold()
    [store] = (project.home / "records").glob("[!.]*")
    whole = store.read_bytes()
    assert not any(secret in whole for secret in (b"emasesnepo", b"abracadabra", b"hunter22"))
    assert store.stat().st_mode & 0o077 == 0
    assert cold() == (list("abc"), [])

    for damaged in (b"", whole[: len(whole) // 2], whole.replace(b"integer", b"boolean")):
        store.write_bytes(damaged)
        assert cold() == (list("abcd"), [])
    store.unlink()
    results = []
    threads = [threading.Thread(target=lambda: results.append(cold()[1])) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert (results, cold()) == ([[]] * 3, (list("abc"), []))


def test_nor_one_that_is_written_into_a_command_a_conf_or_a_groups_expansion(project, cold):
    head = (
        "from airflow.providers.standard.operators.bash import BashOperator\n"
        "from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator\n"
        "from airflow.sdk import DAG, task, task_group\n"
        "@task_group\ndef each(token): task(lambda given: 1, task_id='t')(token)\n"
    )
    tasks = {
        "command": "BashOperator(task_id='t', bash_command='PGPASSWORD=hunter22 psql')",
        "conf": "TriggerDagRunOperator(task_id='t', trigger_dag_id='command', conf={'secret': 'hunter22'})",
        "group": "each.expand(token=['hunter22'])",
    }
    for name, task in tasks.items():
        project.write(f"dags/{name}.py", f"{head}with DAG({name!r}): {task}")

    assert cold()[1] == []
    [store] = (project.home / "records").glob("[!.]*")
    assert b"hunter22" not in store.read_bytes()


def test_a_run_imports_only_what_the_records_cannot_rule_out(project, cold):
    stubs(project, "a")
    typed(project, "a", "", "int")
    project.write("dags/other.py", f"{NOTING}from handler_sdk import task_handler\n@task_handler('e')\ndef a(): ...")
    project.write("dags/slow.py", f"{NOTING}import time; time.time()  # an airflow dag")
    cold()
    imported = project.write("imported", "")

    assert project.json("run", "d").states == {"a": "success"}
    assert imported.read_text().split() == ["a"]


def test_a_warm_project_sees_data_that_is_read_on_import(project):
    project.dag("tasks: [{id: rate, run: {}}]")
    project.handlers("RATE = open('elsewhere/rate').read()\n@handler\ndef rate(): return RATE")
    data = project.write("elsewhere/rate", "1")
    with Project(directory=project.root, home=project.home) as warm:
        assert warm.run("d").task("rate").return_value == "1"
        rewrite_unnoticeably(data, "1", "2")
        assert warm.run("d").task("rate").return_value == "2"


@pytest.mark.parametrize(
    ("broken", "may_run"),
    [
        ("@task_handler('d')\ndef price(): ...", False),
        ("@task_handler(DAG)\ndef price(): ...", False),
        ("@task_handler('d', NAME)\ndef other(): ...", False),
        ("def (", False),
        ("@task_handler('e')\ndef price(): ...\n@task_handler\ndef other(): ...", True),
    ],
)
def test_a_named_handler_does_not_stand_in_for_one_that_a_broken_file_may_hold(project, broken, may_run):
    project.dag("tasks: [{id: price, run: {}}]")
    project.write("dags/generic.py", "from handler_sdk import task_handler\n@task_handler\ndef price(): return 1")
    project.write("dags/special.py", f"import missing\nfrom handler_sdk import task_handler\n{broken}")
    with Project(directory=project.root, home=project.home) as api:
        assert api.run("d", fake={"price": 2}).task("price").return_value == 2
        if may_run:
            assert api.run("d").task("price").return_value == 1
        else:
            with pytest.raises(CoordinatorError, match=r"special\.py"):
                api.run("d")


def test_airflows_own_use_of_the_clock_and_of_native_code_is_no_doubt(project, cold):
    dag = "from airflow.sdk import DAG, task\n@task.stub\ndef a(n): ...\nwith DAG('d', schedule='@daily'): a(2)"
    project.write("dags/d.py", NOTING + dag)
    typed(project, "a", "", "int")

    assert [cold(), cold()] == [(["a", "d"], []), ([], [])]


def test_a_zipped_dag_is_imported_again_only_when_its_archive_changes(project, cold):
    def pack(result):
        dag = f"from airflow.sdk import DAG, task\nwith DAG('d'): task(lambda: {result}, task_id='t')()"
        with zipfile.ZipFile(project.write("dags/packed.zip", b""), "w") as archive:
            archive.writestr("d.py", NOTING + dag)

    pack(1)
    assert [cold(), cold()] == [(["d"], []), ([], [])]
    pack(2)
    assert cold() == (["d"], [])


def test_code_at_the_top_of_a_dag_file_sees_the_clock_and_the_variables_of_its_try(project):
    project.write(
        "dags/d.py",
        f"""
        {NOTING.strip()}
        from airflow.sdk import DAG, Variable, task
        REGION = Variable.get("Region", "unset")

        with DAG("d"):
            before = task(lambda: REGION, task_id="before")()
            change = task(lambda: Variable.set("Region", "north"), task_id="change")()
            before >> change >> task(lambda: REGION, task_id="after")()
        """,
    )
    project.write(
        "dags/e.py",
        """
        from airflow.sdk import DAG, task, timezone
        NOW = timezone.utcnow().isoformat()

        with DAG("e"):
            task(lambda: NOW, task_id="first")() >> task(lambda: NOW, task_id="second")()
        """,
    )
    with Project(directory=project.root, home=project.home) as api:
        run = api.run("d")
        assert [run.task(name).return_value for name in ("before", "after")] == ["unset", "north"]
        assert (project.root / "imported").read_text().split() == ["d", "d"]
        run = api.run("e")
        assert run.task("first").return_value < run.task("second").return_value


def test_each_dag_whose_tasks_import_a_helper_only_when_they_run_is_described_again_when_that_changes(project, cold):
    function = "@task\ndef load():\n    from include.rates import RATE\n    return RATE\n"
    for name in "abc":
        project.write(
            f"dags/{name}.py", f"{NOTING}from airflow.sdk import DAG, task\n{function}with DAG('{name}'): load()"
        )
    project.write("include/rates.py", "RATE = 2")
    assert (cold(), cold()) == ((list("abc"), []), ([], []))

    project.write("include/rates.py", "RATE = 3")
    assert cold() == (list("abc"), [])


def test_an_edit_to_the_first_file_that_imports_airflow_leaves_the_other_records(project, cold):
    source = NOTING + "from airflow.sdk import DAG\nwith DAG(__name__, description={!r}): pass\n"
    for name in "ab":
        project.write(f"dags/{name}.py", source.format("first"))
    assert cold() == (["a", "b"], [])
    for description in ("second", "third"):
        project.write("dags/a.py", source.format(description))
        assert cold() == (["a"], [])
