"""Input that is past a limit is refused by the limit's name. The caps only stop a command that has run away."""

import re

import pytest

from coordinator.model.limits import MIB
from tests.project import SCHEMA


@pytest.fixture
def capped(project):
    """Each process may take 1 GiB of memory and 60 seconds of processor time."""
    project.command = ["sh", "-c", 'ulimit -d 1048576 && ulimit -t 60 && exec "$@"', "sh", *project.command]
    return project


def doubling(item):
    return "params:\n  a0: &a0 {x: 1}\n" + "".join(f"  a{n + 1}: &a{n + 1} {item.format(n)}\n" for n in range(60))


def extending(template, tasks=5000):
    return f"templates: {{a: {template}}}\ntasks:\n" + "".join(f"- {{id: t{n}, extends: a}}\n" for n in range(tasks))


def test_dag_files_that_would_explode_are_refused_and_their_neighbour_loads(capped):
    chain = "templates:\n  a: {}\n" + "".join(f"  a{'x' * (n + 1)}: {{extends: a{'x' * n}}}\n" for n in range(101))
    cases = {
        "aliases": (doubling("[*a{0}, *a{0}]"), "max_yaml_nodes"),
        "merges": (doubling("{{<<: [*a{0}, *a{0}]}}"), "max_yaml_nodes"),
        "aliased_text": (f"params: {{a: &a {'x' * MIB}, b: [{'*a, ' * 5000}]}}", "max_value_bytes"),
        "itself": ("params: &a {b: *a}", "refers to itself"),
        "brackets": ("params: " + "[" * MIB, "max_nesting"),
        "dashes": ("params:\n" + "- " * MIB, "max_nesting"),
        "long": ("#" * 16 * MIB, "max_file_bytes"),
        "extended_list": (extending(f"{{run: {{v: [{'x, ' * 20_000}]}}}}"), "max_yaml_nodes"),
        "extended_text": (extending(f"{{run: {{v: {'x' * MIB}}}}}"), "max_value_bytes"),
        "extended_chain": (f"{chain}tasks: [{{id: t, extends: a{'x' * 101}}}]", "max_nesting"),
        "included_often": (f"tasks: [{{id: t, run: {{v: [{'{$f: big.txt}, ' * 5000}]}}}}]", "max_value_bytes"),
        "included_long": ("tasks: [{id: t, run: {v: {$f: long.py}}}]", "max_file_bytes"),
    }
    for name, (body, _) in cases.items():
        capped.write(f"dags/{name}.yaml", f"{SCHEMA}dag_id: {name}\n{body}".encode())
    capped.write("dags/big.txt", b"x" * MIB)
    capped.write("dags/long.py", b"x = [" + b"1," * 8 * MIB + b"]")
    capped.write("dags/host/handler-host.yaml", doubling("[*a{0}, *a{0}]"))
    capped.dag("tasks: []")
    expected = {f"dags/{name}.yaml": words for name, (_, words) in cases.items()}
    expected |= {"dags/long.py": "max_file_bytes", "dags/host/handler-host.yaml": "max_yaml_nodes"}

    result = capped.json("check")

    errors = {d["file"]: d["message"] for d in result.diagnostics if d["severity"] == "error"}
    assert errors.keys() == expected.keys()
    assert [errors[file] for file, words in expected.items() if words not in errors[file]] == []
    assert result.report["dags"] == ["d"]


def test_the_limit_on_templates_is_for_the_whole_file(read):
    document = extending(f"{{run: {{v: [{'x, ' * 50}]}}}}", tasks=10)

    assert not read(document, max_yaml_nodes=1000).diagnostics
    (found,) = read(f"{document}---\n{SCHEMA}dag_id: e\n{document}", max_yaml_nodes=1000).diagnostics
    assert "with templates applied" in found.message


def test_templates_that_share_parents_are_each_expanded_once(read):
    diamonds = "".join(f"  a{n + 1}: {{extends: [a{n}, a{n}]}}\n" for n in range(90))

    file = read(f"templates:\n  a0: {{retries: 7}}\n{diamonds}tasks: [{{id: t, extends: a90}}]")

    assert file.dags[0].tasks["t"].retries.count == 7


def test_deep_json_in_an_option_or_a_setting_is_bad_usage(capped):
    capped.dag("tasks: []")
    option = capped.json("run", "d", "--conf", '{"a": ' + "[" * 100_000)
    capped.write("airflow.cfg", "[sdk]\ncoordinators = " + "[" * MIB)
    setting = capped.json("check")

    for result in (option, setting):
        assert result.status == 2
        assert "`[coordinator] max_nesting` (100)" in result.diagnostics[0]["message"]


VALUES = """
    def nested(depth):
        value = []
        for _ in range(depth - 1):
            value = [value]
        return value

    def deepest(): return nested(100)
    def too_deep(): return nested(101)
    def far_too_deep(): return nested(200_000)
    def too_large(): return "x" * (64 << 20)
    def push(value): get_current_context()["ti"].xcom_push("key", value)
    def pushes_too_deep(): push(too_deep())
    def pushes_far_too_deep(): push(far_too_deep())
    def pushes_too_large(): push(too_large())

    TASKS = [deepest, too_deep, far_too_deep, too_large, pushes_too_deep, pushes_far_too_deep, pushes_too_large]
"""
CAUSES = {
    "too_deep": "max_nesting",
    "far_too_deep": "depth|Stack overflow|nested too deeply",
    "too_large": "max_value_bytes",
}
CAUSES |= {f"pushes_{name}": words for name, words in CAUSES.items()}


@pytest.mark.parametrize("kind", ["handler", "plain task"])
def test_a_result_or_an_xcom_past_a_limit_fails_only_its_task(capped, kind):
    if kind == "handler":
        capped.handlers(f"{VALUES}\n    list(map(handler, TASKS))")
        capped.dag("tasks:\n" + "".join(f"- {{id: {name}, run: {{}}}}\n" for name in ["deepest", *CAUSES]))
    else:
        calls = "    with DAG('d'):\n        [task(function)() for function in TASKS]"
        capped.write("dags/d.py", f"    from airflow.sdk import DAG, get_current_context, task\n{VALUES}\n{calls}")

    result = capped.json("run", "d")

    assert result.states == {"deepest": "success"} | dict.fromkeys(CAUSES, "failed")
    for name, cause in CAUSES.items():
        assert re.search(cause, result.tasks[name]["error"])


def test_a_task_is_not_mapped_over_more_than_max_map_length(capped):
    capped.env["AIRFLOW__CORE__MAX_MAP_LENGTH"] = "3"
    capped.write(
        "dags/d.py",
        """
        from airflow.sdk import DAG, task

        @task
        def items(count): return list(range(count))

        @task
        def use(x, y=0, z=0): ...

        with DAG("d"):
            three, many = items.override(task_id="three")(3), list(range(1000))
            use.override(task_id="fits").expand(x=three)
            use.override(task_id="too_long").expand(x=items.override(task_id="four")(4))
            use.override(task_id="product").expand(x=three, y=three)
            use.override(task_id="written").expand(x=many, y=many, z=many)
        """,
    )

    result = capped.json("run", "d")

    assert [result.states[f"fits[{index}]"] for index in range(3)] == ["success"] * 3
    assert result.states["too_long"] == "upstream_failed"
    for name in ("four", "product", "written"):
        assert "`[core] max_map_length` (3)" in result.tasks[name]["error"]


def test_an_import_that_hangs_with_signals_blocked_is_ended(capped):
    capped.env["AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT"] = "1"
    capped.write(
        "dags/a.py",
        "from signal import *  # task_handler\npthread_sigmask(SIG_BLOCK, valid_signals())\npause()",
    )

    (found,) = capped.json("check").diagnostics

    assert found["file"] == "dags/a.py"
    assert "`[core] dagbag_import_timeout`" in found["message"]
