"""The YAML Dag format. Airflow 3.4's importer also loads each of `VALID`, and refuses each of `INVALID`."""

from datetime import datetime, timedelta

import pytest

from coordinator.model.dag import Constant, Kind, Output, Template, Unsendable
from coordinator.model.limits import Limits
from coordinator.readers.yaml_dags.durations import parse_duration
from coordinator.readers.yaml_dags.file import read_dag_file
from tests.project import SCHEMA

VALID = [
    "",
    "schedule: '*/5 * * * MON-FRI'",
    "schedule: '0 0 * * 5#2'",
    "schedule: '@continuous'\nmax_active_runs: 1",
    "schedule: '@daily'\ncatchup: true\nstart_date: 2026-03-01",
    "catchup: true",
    "params: {day: '2026-03-01', schema: {$ref: x}}",
    "tasks: [{id: a.b-ü, queue: null, do_xcom_push: null, retry_delay: 1.5, retries: '3'}]",
    "tasks: [{id: t, weight_rule: upstream, email: [a@example.org], with: {}}]",
    "templates: {a: {id: t, extends: null}, unused: {anything: 1}}\ntasks: [{extends: a}]",
    "fail_fast: true\ntasks: [{id: t}]",
]
INVALID = {
    "schedule: '61 0 * * *'": "valid cron expression",
    "schedule: '@dialy'": "did you mean `@daily`?",
    "schedule: '@continuous'": "max_active_runs: 1",
    "catchup: true\nschedule: '@daily'": "needs a `start_date`",
    "schedule: {with: {}}": "`uses`",
    "start_date: 01/03/2026": "a date such as",
    "default_args: {retries: 1}": "`templates`",
    "schedul: '@daily'": "did you mean `schedule`?",
    "deadline: 1h": "write this Dag in Python",
    f"tags: [{'x' * 101}]": "at most 100",
    "params: {day: 2026-03-01}": 'write "2026-03-01"',
    "params: {sql: {$f: q.sql}}": "only works under",
    "templates:": "must be a mapping",
    "templates: {a: }": "must be a mapping",
    "templates: {a: {extends: b}, b: {extends: a}}\ntasks: [{id: t, extends: a}]": "a -> b -> a",
    "tasks: {t: {}}": "- id:",
    "tasks: [{task_id: t}]": "write `id`",
    "tasks: [{id: 7}]": 'write "7"',
    "tasks: [{id: t}, {id: t}]": "two tasks",
    "tasks: [{id: t, needs: }]": "must be a list",
    "tasks: [{id: t, needs: u}, {id: u}]": "write [u]",
    "tasks: [{id: loads, needs: [laod]}, {id: load}]": "did you mean `load`?",
    "tasks: [{id: t, extends: }]": "must be text",
    "tasks: [{id: t, extends: a}]": "no template `a`",
    "tasks: [{id: t, with: }]": "must be a mapping",
    "tasks: [{id: t, with: {a: 1}}]": "no `uses`",
    "tasks: [{id: t, run: {}, uses: a.B}]": "both",
    "tasks: [{id: t, run: {}, retries: '3'}]": "leave out the quotes",
    "tasks: [{id: t, execution_timeout: 30}]": "write 30s",
    "tasks: [{id: t, trigger_rule: all_sucess}]": "`all_success`",
    "tasks: [{id: t, weight_rule: upstraem}]": "`upstream`",
    "tasks: [{id: t, email: 3}]": "must be text",
    "fail_fast: true\ntasks: [{id: t, trigger_rule: all_done}]": "`fail_fast`",
    "tasks: [{id: t, run: {on: 1}}]": 'write "on"',
    "tasks: [{id: t, run: {v: {$x: t, 1: a}}}]": 'write "1"',
    "tasks: [{id: t, run: {ds: 1}}]": "context",
    "tasks: [{id: t, run: {class: 1}}]": "keyword",
    "tasks: [{id: t, run: {self: 1}}]": "meaning of its own",
    "tasks: [{id: t, run: {\ufb01le: 1}}]": "valid Python name",
    "tasks: [{id: t, run: {v: {$xcomm: t}}}]": "did you mean `$xcom`?",
    "tasks: [{id: t, run: {v: {$x: t, key: k}}}]": "only key",
    "tasks: [{id: t, run: {v: {$f: absent.sql}}}]": "No such file",
}


@pytest.mark.parametrize("body", VALID)
def test_a_valid_document_has_no_diagnostics(read, body):
    file = read(body)

    assert ([dag.dag_id for dag in file.dags], file.diagnostics) == (["d"], [])


@pytest.mark.parametrize(("body", "words"), INVALID.items())
def test_a_mistake_is_one_error_that_says_what_to_change(read, body, words):
    (found,) = read(body).diagnostics

    assert found.is_error
    assert found.location.line >= 3
    assert words in f"{found.message} {found.hint}"


def test_templates_apply_left_to_right_and_only_arguments_merge_by_key(read):
    file = read("""
        start_date: 2026-03-01
        templates:
          base: {retries: 1, queue: a, needs: [x], run: {one: 1, deep: {a: 1}}}
          slow: {extends: base, retries: 2, execution_timeout: 1h30m}
          other: {queue: b, run: {two: 2}}
        tasks:
          - {id: t, extends: [slow, other], needs: [y], run: {deep: {b: 2}, three: {$x: z}}}
          - {id: y}
          - {id: z, extends: other, run: null}
    """)
    (dag,) = file.dags
    task = dag.tasks["t"]

    assert (task.retries.count, task.queue, task.execution_timeout, task.upstream) == (2, "b", 5400, ("y", "z"))
    assert {name: argument.source for name, argument in task.arguments.items()} == {
        "one": Constant(1),
        "two": Constant(2),
        "deep": Constant({"b": 2}),
        "three": Output("z"),
    }
    assert (dag.tasks["z"].kind, dag.options["start_date"]) == (Kind.EMPTY, datetime(2026, 3, 1))


def test_markers_resolve_at_any_depth_and_a_file_is_kept_verbatim(files, read):
    files.write("dags/sql/q.sql", b"select {{ ds }}\r\n")

    file = read("""
        tasks:
          - id: u
          - id: t
            uses: a.B
            with:
              a: [{$xcom: {task: u, key: k}}, {deep: {$template: "{{ ds }}"}}]
              b: {$file: sql/q.sql}
              c: {$t: {$f: sql/q.sql}}
              d: {$const: {$x: nobody}}
    """)

    assert file.dags[0].tasks["t"].call.arguments == {
        "a": [Output("u", "k"), {"deep": Template("{{ ds }}")}],
        "b": "select {{ ds }}\r\n",
        "c": Template("select {{ ds }}\r\n"),
        "d": {"$x": "nobody"},
    }


@pytest.mark.parametrize(
    "value",
    ["{$t: x}", "[{$x: u}]", "{$x: {task: u, key: k}}", "{$x: {task: u, key: return_value}}", ".nan", "[2026-03-01]"],
)
def test_what_cannot_cross_to_a_handler_is_set_apart(read, value):
    (dag,) = read(f"tasks: [{{id: u}}, {{id: t, run: {{v: {value}}}}}]").dags

    assert isinstance(dag.tasks["t"].arguments["v"].source, Unsendable)


def test_every_mistake_is_reported_and_one_in_a_template_only_once(read):
    file = read("""
        templates: {a: {retries: -1}}
        tasks:
          - {id: t, extends: a, queu: q}
          - {id: u, extends: a, needs: [v]}
    """)

    assert sorted((d.location.line, d.code.slug, d.task_id) for d in file.diagnostics) == [
        (3, "invalid-dag", "t"),
        (5, "unknown-key", "t"),
        (6, "unknown-task", "u"),
    ]


def test_a_flood_of_one_mistake_is_cut_short_and_says_so(read):
    found = read("".join(f"key{number}: 1\n" for number in range(500)) + "retries: 1\ntags: 1").diagnostics

    assert [d.code.slug for d in found] == ["unknown-key"] * 100 + ["invalid-dag"]
    assert "not shown" in found[99].notes[0]


def test_one_bad_document_keeps_its_whole_file_from_loading(project):
    project.dag(f"tasks: []\n---\n{SCHEMA}dag_id: e\ntasks: 1")
    project.dag("tasks: []", "apart")

    result = project.json("check")

    assert (result.report["dags"], [d["line"] for d in result.diagnostics]) == (["apart"], [7])


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("{{ a helm template }}", None),
        (f"# {SCHEMA}a: 1", None),
        ("dag_id: d\ntasks: []", ["unrecognised-schema"]),
        (SCHEMA.replace("https", "http") + "dag_id: d\ntasks: []", ["unrecognised-schema"]),
        (SCHEMA.replace("10-30", "10-31") + "dag_id: d", ["invalid-dag"]),
    ],
)
def test_only_the_schema_makes_a_dag_file(files, text, codes):
    file = read_dag_file(files.write("f.yaml", text), Limits())

    assert (file and [d.code.slug for d in file.diagnostics]) == codes


@pytest.mark.parametrize(
    ("text", "seconds"), [("1h30m", 5400), ("PT90M", 5400), ("1w2d", 777_600), ("P1W2DT1S", 777_601), ("0s", 0)]
)
def test_a_duration_is_short_or_iso(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "P", "PT", "30", "30m1h", "1.5h", "1H", "500ms", "P1M", "-5s", "999999999999w"])
def test_anything_else_is_no_duration(text):
    assert parse_duration(text) is None
