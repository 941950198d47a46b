import html
import re
from types import SimpleNamespace

import pytest

from coordinator.model.masking import Masker
from coordinator.model.outline import EdgeOutline, GroupOutline, Outline, TaskOutline
from coordinator.render.graph.diagram import Diagram
from coordinator.render.graph.excerpts import read_logs
from coordinator.render.graph.mermaid import flowchart
from coordinator.render.graph.values import ValueTable

HANDLERS = """
    @handler
    def load() -> list[int]:
        return [1, 0, 2]

    @handler
    def invert(number: int) -> float:
        return 1 / number

    @handler
    def total(parts: list[float]) -> float:
        return sum(parts)
"""
TASKS = """
    tasks:
      - {id: load, run: {}}
      - {id: total, run: {parts: {$x: load}}}
      - {id: end, needs: [total]}
"""


@pytest.fixture
def sums(project):
    project.handlers(HANDLERS.replace("@handler\n    def invert", "def invert"))
    project.dag(TASKS)
    return project


def test_mermaid_has_languages_and_the_types_on_edges(sums):
    result = sums.text("graph", "d")
    assert (result.status, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [
        "flowchart LR",
        '    t0["load<br>Python"]',
        '    t1["total<br>Python"]',
        '    t2["end<br>empty"]',
        '    t0 -- "list[int]" --> t1',
        "    t1 --> t2",
    ]
    assert not (sums.home / "runs.db").exists()


def test_json_lists_the_tasks_and_edges(sums):
    report = sums.json("graph", "d", "--output", "out/d.html").report
    assert report["tasks"][0] == {"task_id": "load", "language": "python", "mapped": False}
    assert report["edges"] == [
        {"upstream": "load", "downstream": "total", "arguments": {"parts": "list[int]"}},
        {"upstream": "total", "downstream": "end", "arguments": {}},
    ]
    assert (report["output"], report["run_id"], report["diagnostics"]) == ("out/d.html", None, [])
    assert (sums.root / "out/d.html").read_text().startswith("<!doctype html>")


def test_a_dag_with_errors_is_drawn_with_them_marked(sums):
    sums.handlers("@handler\ndef load() -> str: ...\n@handler\ndef total(parts: list[float]): ...")
    result = sums.text("graph", "d")
    assert result.status == 0
    assert "error[type-mismatch]" in result.stderr
    assert result.stdout.splitlines()[-2:] == [
        "    style t1 stroke:#d1242f,stroke-width:2px",
        "    linkStyle 0 stroke:#d1242f",
    ]


def test_a_run_of_a_python_dag_shows_mapped_instances(project):
    project.handlers(HANDLERS)
    project.write(
        "dags/d.py",
        """
        from airflow.sdk import DAG, task

        @task.stub
        def load(): ...
        @task.stub
        def invert(number): ...
        @task.stub
        def total(parts): ...

        with DAG("d"):
            total(invert.expand(number=load()))
        """,
    )
    project.text("run", "d")
    assert project.text("graph", "d", "--run", "last").stdout.splitlines()[1:6] == [
        '    t0["load<br>Python, success"]',
        '    t1[["invert<br>Python, 1 of 3 failed"]]',
        '    t2["total<br>Python, upstream failed"]',
        '    t0 -- "int" --> t1',
        '    t1 -- "list[float]" --> t2',
    ]


def test_last_is_the_dags_own_newest_run_and_it_is_drawn_as_it_ran(sums):
    sums.dag("tasks: [{id: only}]", "other")
    _, newest, foreign = (sums.json("run", dag_id).report["run_id"] for dag_id in ("d", "d", "other"))
    sums.dag(TASKS.replace("id: end", "id: finish"))
    result = sums.json("graph", "d", "--run", "last")
    assert (result.report["run_id"], result.codes) == (newest, [])
    assert [task["task_id"] for task in result.report["tasks"]] == ["load", "total", "end"]
    assert '"end<br>empty, success"' in result.report["mermaid"]
    assert sums.json("graph", "d", "--run", foreign).codes == ["unknown-run"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["e"], "no Dag with the id `e`"),
        (["d", "--run", "last"], "there are no runs of Dag `d` yet"),
        (["d", "--output", "dags/d.yaml"], "must end in .html"),
        (["d", "--output", "dags/d.yaml/d.html"], "cannot write"),
    ],
)
def test_bad_usage_names_its_cause_and_writes_nothing(sums, arguments, cause):
    before = (sums.root / "dags/d.yaml").read_text()
    result = sums.text("graph", *arguments)
    assert (result.status, result.stdout) == (2, "")
    assert cause in result.stderr
    assert (sums.root / "dags/d.yaml").read_text() == before


@pytest.mark.parametrize("text", ['"] --> x["', "<img src=x>", "`**a**`", "a\nclick t0", "%%{init}%%", "#35;", "_a_"])
def test_a_mermaid_label_holds_only_text(text):
    tasks = (TaskOutline(text, "Go", group="g"), TaskOutline("end", "Go"))
    outline = Outline("d", "", tasks, (EdgeOutline(text, "end", {"x": text}),), (GroupOutline("g", text),))
    _, box, _, group, _, _, edge = flowchart(Diagram(outline)).splitlines()
    shapes = {r' +t0\["(.*)<br>Go"\]': box, r' +subgraph g0\["(.*)"\]': group, r' +t0 -- "(.*)" --> t1': edge}
    for label in (re.fullmatch(shape, line)[1] for shape, line in shapes.items()):
        assert not set(re.sub(r"#\d+;", "", label)) & set('"<>`*%#_&')
        assert html.unescape(label.replace("#", "&#")) == text


def test_many_long_logs_share_one_allowance_and_a_short_one_stays_whole(tmp_path):
    paths = [tmp_path / f"{number}.log" for number in range(41)]
    for path in paths:
        path.write_text("first\n" + "middle\n" * 40_000 + "last\n")
    paths[0].write_bytes(b"\x1b[31mred\x1b[0m\r\n10%\r100%\n\xff\n")
    logs = {path: log.text for path, log in read_logs([*paths, tmp_path / "absent.log"]).items()}
    assert logs.pop(paths[0]) == "red\n100%\n\ufffd\n"
    assert 4_000_000 < sum(map(len, logs.values())) < 4_300_000
    for text in logs.values():
        assert re.fullmatch(r"first\n(middle\n)+\[\.\.\. [\d,]+ bytes left out.*\n(middle\n)+last\n", text)


def test_mermaid_nests_task_groups_and_leaves_out_empty_ones():
    groups = (GroupOutline("a", "A"), GroupOutline("a.b", "B", "a"), GroupOutline("a.empty", "Empty", "a"))
    tasks = (TaskOutline("a.x", "Go", group="a"), TaskOutline("a.b.y", "Go", group="a.b"))
    lines = flowchart(Diagram(Outline("d", tasks=tasks, groups=groups))).splitlines()
    assert [line[4:] for line in lines[3:]] == [
        'subgraph g0["A"]',
        "    t0",
        '    subgraph g1["B"]',
        "        t1",
        "    end",
        "end",
    ]


def test_the_first_format_of_an_outline_is_read_and_a_later_or_damaged_one_is_refused():
    stored = (
        b'{"version":1,"outline":{"dag_id":"d","tasks":[{"task_id":"a","runner":"Go","literals":{"n":"1"}}],'
        b'"edges":[{"upstream":"a","downstream":"a"}]}}'
    )
    outline = Outline("d", tasks=(TaskOutline("a", "Go", literals={"n": "1"}),), edges=(EdgeOutline("a", "a"),))
    assert (Outline.decode(stored), outline.encode()) == (outline, stored)
    with pytest.raises(ValueError, match="format 2"):
        Outline.decode(b'{"version":2,"outline":[]}')
    with pytest.raises(ValueError, match="damaged"):
        Outline.decode(stored[:-9])


def test_a_value_is_held_once_and_many_long_ones_share_one_allowance():
    table = ValueTable(Masker())
    places = [table.add("rows", b'"%d %s"' % (number % 200, b"x" * 30_000)) for number in range(400)]
    assert places == [*range(200)] * 2
    assert [table.is_cut(place) for place in (0, 199)] == [False, True]
    assert table.entries[199]["text"].startswith('"199 xxx')
    assert sum(len(entry["text"]) for entry in table.entries) < 4_300_000


def test_files_inside_a_value_are_listed_and_named_in_their_places():
    table = ValueTable(Masker(), SimpleNamespace(locate="/home/{}".format, preview_of=lambda *_: None))
    table.add("", b'{"n":1,"all":[{"$file":"runs/1/t.arrow","media_type":"application/vnd.apache.arrow.file"}]}')
    [entry] = table.entries
    assert entry["text"] == '{"n": 1, "all": ["<file t.arrow>"]}'
    assert entry["files"] == [
        {"name": "t.arrow", "kind": "table", "size": None, "path": "/home/runs/1/t.arrow", "table": None}
    ]
