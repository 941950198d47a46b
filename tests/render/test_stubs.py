import ast
import json
import subprocess
import sys
from textwrap import dedent

import pytest

from coordinator.model.contract import Handler, HandlerId, Parameter, Signature
from coordinator.model.diagnostics import Location
from coordinator.render.stubs.module import Stub, stub_module
from tests.project import REPOSITORY, TIME_LIMIT
from tests.toolchains import require

HOSTILE = 'a"""\\\n\r\x00\u202e\ud800"); import os  # \\'
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
FILE = {"type": "object", "format": "file"}


def record(title=None, optional=(), **fields):
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required} | ({"title": title} if title else {})


def stub(task_id="f", *parameters, returns=True):
    signature = Signature(task_id, {parameter.name: parameter for parameter in parameters}, returns)
    return Stub(Handler(HandlerId("d", task_id), signature, Location("h.go"), "go", "dags"), "h.go")


def given(name, schema):
    return Parameter(name, schema, True)


def optional(name, schema, default=None):
    return Parameter(name, schema, False, default)


def module(*stubs):
    return stub_module("d", stubs)


def route(project, folders):
    """Configures `dags` and each folder as bundles, with a queue of the folder's name routed to it."""
    local, ours = "airflow.dag_processing.bundles.local.LocalDagBundle", "coordinator.airflow.PythonCoordinator"
    paths = {"dags": project.root / "dags", **folders}
    bundles = [{"name": name, "classpath": local, "kwargs": {"path": str(path)}} for name, path in paths.items()]
    entries = {name: {"classpath": ours, "kwargs": {"task_handler_bundle_name": name}} for name in folders}
    project.write(
        "airflow.cfg",
        f"""
        [dag_processor]
        dag_bundle_config_list = {json.dumps(bundles)}
        [sdk]
        coordinators = {json.dumps(entries)}
        queue_to_coordinator = {json.dumps({name: name for name in folders})}
        """,
    )


def type_errors(folder, *files):
    """The project's cache is shared because reading Airflow's types is slow."""
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", *(folder / file for file in files)]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, timeout=TIME_LIMIT)
    assert not done.stderr
    return done.stdout.splitlines()


AWKWARD = [
    stub("class", given("from", TEXT), optional("max-rows", WHOLE, "3"), given("arguments", WHOLE)),
    stub("list", given("values", {"type": "array", "items": {"enum": ["a", 1, True, None, 1.5]}})),
    stub("task", optional("hidden", WHOLE), optional("none", WHOLE, "null"), given("last", TEXT)),
    stub("2-step", given("row", record("Any", **{"a b": TEXT, "in": record("None", str=TEXT, int=WHOLE)}))),
    stub("tree", given("tree", record(children={"type": "array", "items": {"$ref": "#"}}, __x=TEXT))),
    stub(HOSTILE, optional(HOSTILE, {"const": HOSTILE}), returns=record(HOSTILE, **{HOSTILE: TEXT})),
    stub("File", given("any", FILE), returns=record("File", csv=FILE | {"contentMediaType": f"text/{HOSTILE}"})),
    stub("Columns", given("table", FILE | {"x-columns": [{"name": HOSTILE, "type": "date"}]})),
    stub("said", optional("text", TEXT, json.dumps(HOSTILE)), returns=record(a=TEXT) | {"description": HOSTILE}),
]


@pytest.mark.parametrize(
    ("schema", "annotation"),
    [
        (True, "Any"),
        ({"type": "null"}, "None"),
        ({"type": ["null", "number"]}, "float | None"),
        ({"type": "string", "format": "date-time"}, "str"),
        ({"enum": ["a", 2, None]}, 'Literal["a", 2] | None'),
        ({"enum": [0.5, 1.5]}, "float"),
        ({"anyOf": [TEXT, {}]}, "Any"),
        ({"type": "array"}, "list[Any]"),
        ({"type": "array", "prefixItems": [TEXT, WHOLE], "minItems": 2, "maxItems": 2}, "tuple[str, int]"),
        ({"type": "array", "prefixItems": [TEXT], "items": WHOLE}, "list[Any]"),
        ({"type": "object", "additionalProperties": {"type": "array", "items": WHOLE}}, "dict[str, list[int]]"),
        ({"anyOf": [WHOLE, {"type": "array", "items": {"$ref": "#"}}]}, "int | list[Any]"),
        ({"oneOf": [record("Cat", lives=WHOLE), record("Dog", name=TEXT)]}, "Cat | Dog"),
        (record("Page[Order]", total=WHOLE), "PageOrder"),
        ({"$ref": "https://example.invalid/schema"}, "Any"),
        ({"anyOf": [TEXT, {"x-validator": True}]}, "str"),
        (FILE, "File"),
        (
            FILE | {"x-columns": [{"name": "a", "type": "date", "nullable": False}, {"name": "b", "type": "later"}]},
            'Annotated[File, Columns({"a": "date", "b": "any | None"})]',
        ),
        (FILE | {"contentMediaType": "text/csv"}, 'Annotated[File, MediaType("text/csv")]'),
    ],
)
def test_a_schema_becomes_the_annotation_of_its_json(schema, annotation):
    assert f"def f() -> {annotation}:" in module(stub(returns=schema))


@pytest.mark.parametrize(
    ("schema", "default", "written"),
    [
        ({"type": "number"}, "3", "3"),
        ({"type": ["string", "null"]}, "null", "None"),
        ({"enum": ["eu", "us"]}, '"us"', '"us"'),
        ({"type": "array", "prefixItems": [WHOLE], "maxItems": 1}, "[1]", "(1,)"),
        (record(on={"type": "boolean"}), '{"on": true}', '{"on": True}'),
        (record(on={"type": "boolean"}), "{}", "cast(Any, {})"),
        (WHOLE, "true", "cast(Any, True)"),
        (WHOLE, None, "OMITTED"),
    ],
)
def test_a_default_is_the_handlers_own(schema, default, written):
    assert f"] = {written}) -> Any:" in module(stub("f", optional("x", schema, default)))


def test_records_with_the_same_fields_are_declared_once_whatever_their_layout():
    inner = record("tree", children={"type": "array", "items": {"$ref": "#/$defs/tree1"}}, name=TEXT)
    unrolled = inner | {"$defs": {"tree1": dict(inner)}}
    untitled = record(name=TEXT, children={"type": "array", "items": {"$ref": "#"}})
    source = module(stub("a", given("x", untitled)), stub("b", returns=unrolled))
    assert source.count("(TypedDict)") == 1
    assert "class Tree(TypedDict):\n    children: list[Tree]\n    name: str\n" in source
    assert "def a(x: Arg[Tree])" in source


def test_two_records_with_one_name_are_told_apart_by_their_tasks():
    first, second = (record("Order", item=record("Item", id=kind)) for kind in (WHOLE, TEXT))
    source = module(stub("buy", returns=first), stub("sell", returns=second))
    assert "def buy() -> Order:" in source
    assert "def sell() -> SellOrder:" in source
    assert "class SellOrder(TypedDict):\n    item: SellItem\n" in source


def test_a_field_that_may_be_absent_is_not_required():
    source = module(stub(returns=record("Row", ["note"], id=WHOLE, note=TEXT)))
    assert "    id: int\n    note: NotRequired[str]\n" in source


def test_an_id_that_is_a_name_keeps_it_and_the_others_make_way():
    source = module(stub("a-b"), stub("a.b"), stub("a_b"))
    assert "@task.stub\ndef a_b(" in source
    assert '@task.stub(task_id="a-b")\ndef a_b_(' in source
    assert '@task.stub(task_id="a.b")\ndef a_b2(' in source


def test_a_named_handler_that_python_cannot_name_is_selected_by_a_param():
    handler = Handler(HandlerId(None, "send.mail"), Signature("send", {}, True), Location("h.go"), "go", "dags")

    source = stub_module(None, [Stub(handler, "h.go")])

    assert source.startswith('"""The stubs of the named handlers,')
    assert '@task.stub(task_id="send.mail", params={"task_handler": "send.mail"})' in source
    assert "task group" not in source


def test_text_from_handlers_stays_text():
    tree = ast.parse(stub_module(HOSTILE, AWKWARD).encode())
    texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    assert texts.count(HOSTILE) == 5
    assert HOSTILE in ast.get_docstring(tree, clean=False)
    assert not any(isinstance(node, ast.Import) for node in ast.walk(tree))


def test_stubs_are_written_before_the_dag_and_then_run_it(project):
    project.handlers("""
        from dataclasses import dataclass
        from datetime import date
        from typing import Literal, NotRequired, TypedDict

        Row = TypedDict("Row", {"from": str, "unit price": NotRequired[float]})

        @dataclass
        class Tree:
            rows: list[Row]
            children: list["Tree"]
            note: str | None = None

        @task_handler(dag_id="d", task_id="etl.read-rows")
        def read(day: date, region: Literal["eu", "us"] = "us", *, size: tuple[int, int], limit: int = None) -> Tree:
            return Tree([{"from": f"{region} {day.year} {size}"}], [Tree([], [])])

        @task_handler(dag_id="d", task_id="import")
        def first(tree: Tree | Row, marker=object()) -> str:
            return tree.rows[0]["from"]
    """)
    written = project.text("stubs", "d")
    assert (written.status, written.stderr) == (0, "")
    project.write("dags/d_stubs.py", written.stdout)
    project.write(
        "dags/d.py",
        """
        from airflow.sdk import DAG, TaskGroup
        from d_stubs import etl_read_rows, import_

        with DAG("d"):
            with TaskGroup("etl"):
                tree = etl_read_rows.override(task_id="read-rows")("2026-03-01", size=(1, 2))
            import_(tree)
        """,
    )
    ran = project.json("run", "d")
    assert ran.diagnostics == []
    assert ran.values["import"] == "us 2026 (1, 2)"

    # As `>` does.
    project.write("dags/d_stubs.py", "")
    again = project.json("stubs", "d")
    assert (again.status, again.report) == (0, {"dag_id": "d", "source": written.stdout, "diagnostics": []})


def test_stale_stubs_are_caught_by_check(project):
    project.handlers("@handler\ndef count() -> int: ...")
    project.write("dags/d_stubs.py", project.text("stubs", "d").stdout)
    project.write("dags/d.py", "from airflow.sdk import DAG\nfrom d_stubs import count\nwith DAG('d'): count()")
    project.handlers("@handler\ndef count() -> list[int]: ...")
    assert project.json("check").codes == ["type-mismatch"]


def test_stubs_of_four_languages_pass_check_and_a_type_checker(project):
    require("typescript", "go", "java")
    example = REPOSITORY / "bundles" / "polyglot"
    project.write("dags/trips.py", (example / "trips.py").read_bytes())
    route(project, {language: example / language for language in ("go", "java", "typescript")})
    project.write("dags/polyglot_stubs.py", project.text("stubs", "polyglot").stdout)
    dag = """
        from airflow.sdk import DAG
        from polyglot_stubs import rank, read_trips, report, summarise

        with DAG("polyglot"):
            report(rank(summarise(read_trips(), min_seconds=60)), title="Stations")
    """
    project.write("dags/polyglot_dag.py", dag)
    project.write("dags/awkward.py", module(*AWKWARD))
    checked = project.json("check", "--strict")
    assert (checked.status, checked.report["dags"], checked.diagnostics) == (0, ["polyglot"], [])

    project.write("dags/mistaken.py", dedent(dag).replace("=60", '="60"'))
    [error] = type_errors(project.root / "dags", "polyglot_stubs.py", "polyglot_dag.py", "awkward.py", "mistaken.py")
    assert 'mistaken.py:5: error: Argument "min_seconds" has incompatible type "str"' in error


def test_a_handler_in_a_routed_bundle_gets_its_queue(project):
    project.handlers("@handler\ndef load(): ...", "workers/handlers.py")
    route(project, {"heavy": project.root / "workers"})
    (project.root / "dags").mkdir()
    assert '@task.stub(queue="heavy")\ndef load()' in project.text("stubs", "d").stdout


def test_a_task_with_handlers_in_two_bundles_is_refused(project):
    for folder in ("one", "two"):
        project.handlers("@handler\ndef load(): ...", f"{folder}/handlers.py")
    result = project.json("stubs", "d", "--bundle", "one", "--bundle", "two")
    assert (result.status, result.codes, result.report["source"]) == (1, ["duplicate-handler"], None)


def test_a_broken_handler_file_fails_the_command_but_stays_out_of_the_module(project):
    project.handlers("@handler\ndef load(): ...")
    project.handlers("def broken(:", "dags/more.py")
    result = project.text("stubs", "d")
    assert result.status == 1
    assert "error[import-failed]" in result.stderr
    assert [node.name for node in ast.parse(result.stdout).body if isinstance(node, ast.FunctionDef)] == ["load"]


def test_an_unknown_dag_gets_a_suggestion_and_no_module(project):
    project.write("dags/h.py", "from handler_sdk import task_handler\n@task_handler(dag_id='sales')\ndef load(): ...")
    result = project.text("stubs", "sale")
    assert (result.status, result.stdout) == (2, "")
    assert "did you mean `sales`?" in result.stderr
