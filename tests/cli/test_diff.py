"""`coordinator diff`, on real repositories."""

import subprocess
from textwrap import dedent

import pytest

from coordinator import CoordinatorError, Project
from coordinator.render.changes import LARGEST_COMMENT
from tests.project import SCHEMA, eventually
from tests.repositories import Repository

HEAD = """
    import uuid
    from datetime import datetime
    from pathlib import Path

    from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
    from airflow.sdk import DAG, Asset, task
"""
FILES = {
    ".gitignore": ".env\n__pycache__\n",
    "include/money.py": "RATE = 2\n\ndef converted(amount):\n    return amount * RATE\n",
    "dags/merge.sql": "SELECT sum(amount)\nFROM orders\n",
    "dags/orders.py": HEAD
    + """
    @task
    def total(amount):
        from include.money import converted

        result = converted(amount)
        return result

    with DAG("orders", schedule="30 6 * * *", start_date=datetime(2026, 1, 1), default_args={"retries": 2}):
        fetch = BashOperator(task_id="fetch", bash_command="get {{ ds }}", env={"TOKEN": "first-secret"})
        merge = SQLExecuteQueryOperator(task_id="merge", conn_id="db", sql="merge.sql", outlets=[Asset("revenue")])
        fetch >> merge >> total(fetch.output)
    """,
    "dags/others.py": HEAD
    + """
    with DAG("report", schedule=[Asset("revenue")]):
        TriggerDagRunOperator(task_id="start", trigger_dag_id="mail")
        BashOperator(task_id="old_mistake", bash_command="echo {{ params.nope }}")

    with DAG("audit", schedule="30 6 * * *"):
        ExternalTaskSensor(task_id="wait", external_dag_id="orders", external_task_id="fetch")

    for shop in ("eu", "us", "jp"):
        with DAG(f"copy_{shop}", schedule="@daily", start_date=datetime(2026, 1, 1)):
            BashOperator(task_id="copy", bash_command=f"copy --shop {shop}")
    """,
    "dags/mail.py": HEAD + '\n    with DAG("mail"):\n        BashOperator(task_id="send", bash_command="send")\n',
    "dags/noisy.py": HEAD
    + """
    DATA = str(Path(__file__).parents[1] / "data")

    with DAG("noisy", schedule="@daily", start_date=datetime.now()):
        task(lambda: [DATA, __file__], task_id="paths")()
        words = [uuid.uuid4(), datetime.now(), *{"a", "b", "c", "d", "e"}, object(), Path(__file__).parent]
        BashOperator(task_id="say", bash_command="echo 'v1 " + " ".join(map(str, words)) + "'")
    """,
}


@pytest.fixture
def repository(project):
    made = Repository(project.root / "repository")
    project.root = made.path
    return made


def edit(repository, name, *pairs):
    text = (repository.path / name).read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    (repository.path / name).write_text(text)


def told(result):
    return {(change.subject, *change.dag_ids): change for change in result.changes}


def test_a_refactoring_is_no_change_and_an_edit_is_told_with_what_it_breaks(project, repository):
    repository.commit(FILES)
    repository.git("mv", "dags/orders.py", "dags/sales.py")
    edit(repository, "dags/sales.py", ("result", "answer"), ("total(amount):", 'total(amount: int):\n    """Adds."""'))
    edit(
        repository,
        "dags/sales.py",
        ("{{ ds }}", "{{ logical_date | ds }}"),
        ("(fetch.output)", "(amount=fetch.output)"),
    )
    edit(repository, "dags/merge.sql", ("SELECT sum", "-- It's the total.\nSELECT\n  sum"))
    edit(repository, "dags/others.py", ("import uuid", "# Moves each line.\nimport uuid"))
    edit(repository, "include/money.py", ("RATE = 2\n", ""), ("RATE", "2"))
    status = repository.git("status", "--porcelain")
    index = (repository.path / ".git/index").read_bytes()

    with Project(directory=project.root, home=project.home) as api:
        same = api.diff()
        assert (same.changes, same.diagnostics) == ([], [])
        assert (repository.path / ".git/index").read_bytes() == index
        assert repository.git("status", "--porcelain") == status

        edit(repository, "dags/sales.py", ("6 * * *", "6 * * 1"), ('"retries": 2', '"retries": 0'), ('"db"', '"lake"'))
        edit(repository, "dags/sales.py", (', outlets=[Asset("revenue")]', ""), ("first-secret", "other-secret"))
        edit(repository, "dags/merge.sql", ("sum(amount)", "sum(amount) * 100"))
        edit(repository, "include/money.py", ("* 2", "* 3"))
        edit(repository, "dags/others.py", ("copy --shop", "copy --fast --shop"))
        edit(repository, "dags/noisy.py", ("v1", "v2"))
        edit(repository, "dags/mail.py", ("import uuid", "import uuidd"))
        result = api.diff("HEAD")

    changes = told(result)
    assert changes.keys() == {
        *(
            (subject, "orders")
            for subject in ("schedule", "retries", "outlets", "sql", "conn_id", "connection", "code")
        ),
        ("bash_command", "copy_eu", "copy_jp", "copy_us"),
        ("bash_command", "noisy"),
    }
    retries, code = changes["retries", "orders"], changes["code", "orders"]
    assert (retries.before, retries.after, len(retries.places)) == (2, 0, 3)
    assert (code.effect, code.places) == ("in `converted`", (("orders", "total"),))
    assert "+  sum(amount) * 100" in changes["sql", "orders"].lines
    assert result.changed_dags == ["copy_eu", "copy_jp", "copy_us", "noisy", "orders"]
    assert sorted(each.message for each in result.diagnostics if each.code == "breaking-change") == [
        "`orders` no longer has a run for some of the dates that `wait` of `audit` names",
        "`start` of `report` triggers the Dag `mail`, which is no longer there",
        "nothing updates the asset `revenue` any more, so `report` will never run",
        "the Dag `mail` no longer loads",
    ]
    assert [each.code for each in result.diagnostics if each.code != "breaking-change"] == ["import-failed"]
    assert "-secret" not in repr(result)


def test_renames_new_tasks_and_catch_ups_are_told_in_each_format(project, repository):
    repository.commit({name: text for name, text in FILES.items() if name != "dags/noisy.py"})
    edit(
        repository,
        "dags/orders.py",
        ('task_id="fetch"', 'task_id="get"'),
        ("default_args", "catchup=True, default_args"),
    )
    hostile = 'BashOperator(task_id="clean", bash_command="echo \'``` </details> @all {{ params.nope }}\'")'
    edit(repository, "dags/orders.py", ("fetch >> merge", f"fetch >> {hostile} >> merge"))
    edit(repository, "dags/mail.py", ('"mail"', '"post"'))

    text, markdown, data = (project.text("diff", "--format", each) for each in ("text", "markdown", "json"))

    assert (text.status, markdown.status, data.status) == (1, 1, 1)
    assert (
        "  get       renamed from fetch\n  clean     added BashOperator   (after `get`; before `merge`)" in text.stdout
    )
    assert (data.report["changed_dags"], data.report["removed_dags"]) == (["orders", "post"], [])
    assert sorted(data.codes) == [
        *["breaking-change"] * 2,
        "catch-up-starts",
        *["lost-history"] * 2,
        "undeclared-param",
    ]
    assert [each["subject"] for each in data.report["changes"]] == ["catchup", "task", "task", "Dag"]
    assert "````diff\n" in markdown.stdout and 't0["clean<br>added"]:::added' in markdown.stdout


INDIRECT_LINKS = """
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator as Trigger
    from airflow.providers.standard.sensors.external_task import ExternalTaskSensor as Sensor
    from airflow.sdk import DAG, Asset, AssetAlias

    with DAG("source", schedule="@hourly"):
        BashOperator(task_id="emit", bash_command="emit", outlets=[AssetAlias("rows")])
        BashOperator(task_id="move", bash_command="move", outlets=[Asset(name="stock", uri="file:///old")])
    with DAG("counting", schedule=[Asset(name="stock", uri='file:///old')]):
        pass
    with DAG("target"):
        pass
    with DAG("waiting", schedule=[AssetAlias('rows')], params={"next": 'target'}):
        Trigger.partial(task_id="mapped").expand(trigger_dag_id=['elsewhere', 'target'])
        Trigger(task_id="templated", trigger_dag_id="{{ params.next }}")
        Trigger(task_id="unknown", trigger_dag_id="{{ dag_run.conf.next }}")
    with DAG("sensing", schedule="@daily"):
        Sensor(task_id="wait", external_dag_id="source", execution_date_fn=lambda date: date)
"""


def test_links_through_aliases_mapping_and_templates_break_too_and_unknown_dates_are_a_warning(repository):
    repository.commit({"dags/d.py": INDIRECT_LINKS})
    edit(repository, "dags/d.py", ('AssetAlias("rows")', ""), ('"target"', '"mail"'), ("@hourly", "@weekly"))
    edit(repository, "dags/d.py", ('old"', 'new"'))

    with Project(directory=repository.path) as api:
        found = {each.message: each.is_error for each in api.diff().diagnostics if each.code != "lost-history"}

    assert found == {
        "nothing updates the asset `rows` any more, so `waiting` will never run": True,
        "nothing updates the asset `stock` any more, so `counting` will never run": True,
        "`mapped` of `waiting` triggers the Dag `target`, which is no longer there": True,
        "`templated` of `waiting` triggers the Dag `target`, which is no longer there": True,
        "only a run can tell whether `source` still has a run for the dates that `wait` of `sensing` names": False,
    }


HIDDEN_VALUES = """
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.sdk import DAG, BaseOperator, task, task_group
    import helpers

    class Counter:
        def __init__(self, step): self._step = step
        def count(self): return self._step

    class Reading(BaseOperator):
        def execute(self, context): return READ._step

    def make(shop):
        with DAG(f"shop_{shop}"):
            task(lambda: shop, task_id="t")()

    @task_group
    def each(item):
        task(lambda item: item, task_id="t")(item)

    READ = Counter(helpers.READ)
    for shop in range(1):
        make(shop)
    works = {"method": Counter(1).count, "object": lambda: READ, "data": helpers.read, "filled": helpers.filled}
    for name, work in works.items():
        with DAG(name):
            PythonOperator(task_id="t", python_callable=work)
    with DAG("operator"):
        Reading(task_id="t")
    with DAG("group"):
        each.expand(item=[1])
"""
HELPERS = """
    from pathlib import Path

    READ = Path(__file__).with_name("value.txt").read_text()
    FILLED = []
    FILLED.append(1)

    def read(): return READ
    def filled(): return FILLED
"""


def test_a_value_that_reaches_a_task_outside_its_own_source_is_a_change_to_that_task_alone(repository):
    repository.commit({"dags/d.py": HIDDEN_VALUES, "dags/helpers.py": HELPERS, "dags/value.txt": "1"})
    edit(repository, "dags/d.py", ("(1)", "(2)"), ("[1]", "[2]"))
    edit(repository, "dags/helpers.py", ("1", "2"))
    edit(repository, "dags/value.txt", ("1", "2"))

    with Project(directory=repository.path) as api:
        assert api.diff().changed_dags == ["data", "filled", "group", "method", "object", "operator", "shop_1"]


def yaml_dag(dag_id, *, limit=1, tasks=1):
    steps = ", ".join(f"{{id: load_{number}, run: {{limit: {limit}}}}}" for number in range(tasks))
    return f"{SCHEMA}dag_id: {dag_id}\nparams: {{task_handler: load}}\ntasks: [{steps}]\n"


HANDLERS = """
    from dataclasses import dataclass
    from handler_sdk import task_handler

    @dataclass
    class Total:
        rows: int

    @task_handler(name="load")
    def load(limit: int) -> Total:
        return Total(limit)
"""


def test_it_works_in_a_subfolder_of_a_worktree_and_sees_handlers_and_their_contracts(project, repository):
    repository.commit({"etl/dags/d.yaml": yaml_dag("d"), "etl/dags/handlers.py": HANDLERS})
    repository.git("worktree", "add", "-b", "work", "../work")
    repository.commit({"etl/dags/later.yaml": yaml_dag("only_on_main")})
    folder = repository.path.parent / "work/etl"
    changed = dedent(HANDLERS).replace("rows: int", "rows: float").replace("Total(limit)", "Total(limit / 2)")
    (folder / "dags/handlers.py").write_text(changed)
    (folder / "dags/untracked.yaml").write_text(yaml_dag("new", limit=7, tasks=2))

    with Project(directory=folder) as api:
        assert told(api.diff()).keys() == {("contract", "d"), ("code", "d"), ("Dag", "new")}
        assert api.diff("main").removed_dags == ["only_on_main"]
        with pytest.raises(CoordinatorError, match="has no branch, tag or commit `mian`"):
            api.diff("mian")


def test_neither_a_fixed_path_into_the_repository_nor_pythonpath_is_a_change(project, repository):
    dag = f"""
        import os
        from airflow.sdk import DAG, task

        DATA = os.path.join({str(repository.path)!r}, "data")
        with DAG("d"):
            task(lambda environment: DATA, task_id="t")(os.environ["PYTHONPATH"])
    """
    repository.commit({"dags/d.py": dag, "src/empty.py": ""})
    project.env["PYTHONPATH"] = str(repository.path / "src")
    del project.env["COORDINATOR_HOME"]

    assert project.json("diff").report["changes"] == []


def test_the_earlier_code_gets_its_own_modules_and_an_edit_that_cannot_be_compared_is_reported(project, repository):
    handler = (
        "from handler_sdk import task_handler\nfrom kinds import Kind\n@task_handler\ndef load(limit: Kind): ...\n"
    )
    files = {"dags/h.py": handler, "src/kinds.py": "Kind = int", "dags/broken.py": "import task_handler, missing"}
    repository.commit(files | {"dags/d.yaml": yaml_dag("d")})
    edit(repository, "src/kinds.py", ("int", "float"))
    edit(repository, "dags/broken.py", ("missing", "missing, more"))
    project.env["PYTHONPATH"] = str(repository.path / "src")

    result = project.json("diff")

    assert [(each["before"], each["after"]) for each in result.report["changes"] if each["subject"] == "contract"] == [
        ("(limit: int)", "(limit: float)")
    ]
    assert (result.codes, result.report["not_compared"]) == (["incomplete-check"], ["dags/broken.py"])


def test_an_old_failure_is_not_new_when_its_helper_has_moved(repository):
    repository.commit({"dags/h.py": "import first  # task_handler", "dags/first.py": "import missing"})
    repository.git("mv", "dags/first.py", "dags/second.py")
    repository.commit({"dags/first.py": "import second"})

    with Project(directory=repository.path) as api:
        assert api.diff("HEAD^").diagnostics == []


def test_an_edit_to_a_handlers_helper_is_seen_on_pythonpath_and_in_a_submodule(project, repository):
    library = Repository(repository.path.parent / "library")
    library.commit({"rates.py": "def rate(): return 2"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), "src")
    handler = "from handler_sdk import task_handler\nfrom rates import rate\n@task_handler\ndef load(limit): rate()\n"
    repository.commit({"dags/h.py": handler, "dags/d.yaml": yaml_dag("d")})
    project.env["PYTHONPATH"] = str(repository.path / "src")

    def changes():
        return [each["subject"] for each in project.json("diff").report["changes"]]

    assert changes() == []
    edit(repository, "src/rates.py", ("2", "3"))
    assert changes() == ["code"]
    library.commit({"rates.py": "def rate(): return 4"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "update", "--remote", "--force")
    assert changes() == ["code"]
    repository.commit({})
    assert changes() == []


READING = """
    from pathlib import Path
    from handler_sdk import task_handler

    RATE = int(Path(__file__).with_name("rate.txt").read_text())

    @task_handler(dag_id="reads", task_id="load_0")
    def reads(limit): return limit * RATE

    @task_handler
    def load(limit): return limit
"""


def test_a_handler_changes_with_the_data_that_it_uses_and_with_its_hosts_env(project, repository):
    dags = {f"dags/{name}.yaml": yaml_dag(name) for name in ("reads", "other")}
    manifest = "env: {STAGE: test, PASSWORD: first}"
    repository.commit(dags | {"dags/h.py": READING, "dags/rate.txt": "2", "dags/handler-host.yaml": manifest})

    with Project(directory=repository.path) as api:
        edit(repository, "dags/handler-host.yaml", ("first}", "second} # a comment"))
        assert api.diff().changed_dags == []
        edit(repository, "dags/rate.txt", ("2", "3"))
        assert api.diff().changed_dags == ["reads"]
        edit(repository, "dags/handler-host.yaml", ("test", "production"))
        assert api.diff().changed_dags == ["other", "reads"]


def test_a_kill_leaves_the_repository_alone_and_the_next_comparison_is_right(project, repository):
    waits = "import os, time  # task_handler\nif 'STARTED' in os.environ:\n    open(os.environ['STARTED'], 'w')\n"
    repository.commit(
        {"dags/h.py": HANDLERS, "dags/d.yaml": yaml_dag("d"), "dags/waits.py": waits + "    time.sleep(99)"}
    )
    (repository.path / "dags/waits.py").unlink()
    (repository.path / "dags/d.yaml").write_text(yaml_dag("d", limit=7))

    def git_files():
        return {path: path.read_bytes() for path in (repository.path / ".git").rglob("*") if path.is_file()}

    before, started = git_files(), project.home.parent / "started"
    project.env["STARTED"] = str(started)
    killed = project.start("diff")
    eventually(started.exists)
    killed.kill()
    eventually(lambda: not project.processes())
    del project.env["STARTED"]

    assert project.json("diff").report["changed_dags"] == ["d"]
    assert git_files() == before


def test_a_large_change_fits_a_comment_and_a_shallow_clone_is_told_what_to_fetch(project, repository):
    repository.commit({f"dags/{n}.yaml": yaml_dag(f"dag_{n}") for n in range(400)} | {"dags/h.py": HANDLERS})
    repository.git("switch", "--create", "work")
    repository.commit({f"dags/{n}.yaml": yaml_dag(f"dag_{n}", limit=n + 2, tasks=2) for n in range(400)})

    comment = project.text("diff", "--format", "markdown").stdout

    assert "400 changed Dags" in comment and "Left out for size" in comment
    assert len(comment.encode()) <= LARGEST_COMMENT
    project.root = repository.path.parent / "shallow"
    subprocess.run(["git", "clone", "--quiet", "--depth=1", repository.path.as_uri(), project.root], check=True)
    for arguments, command in (((), "git fetch --unshallow"), (("origin/main",), "git fetch origin main:")):
        refused = project.text("diff", *arguments)
        assert (refused.status, command in refused.stderr) == (2, True), refused.stderr
