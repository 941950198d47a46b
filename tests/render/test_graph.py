import html
import re
import subprocess
import sys

import pytest

from coordinator.render.graph.diagram import Box, Diagram, Edge
from coordinator.render.graph.excerpts import read_logs
from coordinator.render.graph.layout import BOX_HEIGHT, lay_out
from coordinator.render.graph.mermaid import flowchart
from tests.project import eventually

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


def test_last_is_the_dags_own_newest_run_and_a_change_since_is_shown(sums):
    sums.dag("tasks: [{id: only}]", "other")
    _, newest, foreign = (sums.json("run", dag_id).report["run_id"] for dag_id in ("d", "d", "other"))
    sums.dag(TASKS.replace("id: end", "id: finish"))
    result = sums.json("graph", "d", "--run", "last")
    assert (result.report["run_id"], result.codes) == (newest, ["dag-changed"])
    assert '"finish<br>empty, not run"' in result.report["mermaid"]
    assert '"end<br>removed, success"' in result.report["mermaid"]
    assert sums.json("graph", "d", "--run", foreign).codes == ["unknown-run"]


def test_a_task_of_a_killed_run_is_not_shown_as_running(project):
    project.handlers("import pathlib, time\n@handler\ndef wait(at: str):\n pathlib.Path(at).touch()\n time.sleep(600)")
    project.dag(f"tasks: [{{id: wait, run: {{at: '{project.root}/began'}}}}]")
    process = project.start("run", "d")
    eventually((project.root / "began").exists)
    eventually(lambda: "Python, running" in project.text("graph", "d", "--run", "last").stdout)
    process.kill()
    process.wait()
    assert "Python, failed" in project.text("graph", "d", "--run", "last").stdout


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
    diagram = Diagram({text: Box(text, "Go"), "end": Box("end", "Go")}, [Edge(text, "end", {"x": text})])
    _, box, _, edge = flowchart(diagram).splitlines()
    for label in (re.fullmatch(r' +t0\["(.*)<br>Go"\]', box)[1], re.fullmatch(r' +t0 -- "(.*)" --> t1', edge)[1]):
        assert not set(re.sub(r"#\d+;", "", label)) & set('"<>`*%#_&')
        assert html.unescape(label.replace("#", "&#")) == text


def test_hundreds_of_boxes_are_placed_apart_and_after_their_upstreams():
    names = [f"task_{number}" for number in range(300)]
    edges = [Edge(names[n // step], names[n], {"x": "int"}) for n in range(4, 300) for step in (2, 4)]
    layout = lay_out(Diagram({name: Box(name, "Go") for name in names}, edges))
    places = dict(zip(names, layout.places, strict=True))
    assert all(places[edge.upstream].x < places[edge.downstream].x for edge in edges)
    for index, one in enumerate(layout.places):
        for other in layout.places[:index]:
            assert abs(one.y - other.y) >= BOX_HEIGHT or abs(one.x - other.x) >= (one.width + other.width) / 2


def test_edges_that_pass_hundreds_of_tasks_still_join_their_boxes_in_order():
    pairs = [(f"step{n - 1}", f"step{n}") for n in range(1, 200)]
    pairs += [pair for n in range(200) for pair in (("config", f"read{n}"), (f"read{n}", f"step{n}"))]
    boxes = {name: Box(name, "Go") for pair in pairs for name in pair}
    layout = lay_out(Diagram(boxes, [Edge(*pair, {"x": "int"}) for pair in pairs]))
    places = dict(zip(boxes, layout.places, strict=True))
    for pair, route in zip(pairs, layout.routes, strict=True):
        assert places[pair[0]].x < places[pair[1]].x
        for place, (x, y) in zip(map(places.get, pair), (route.curve[0], route.curve[-1]), strict=True):
            assert abs(x - place.x) < place.width / 2 + 3
            assert abs(y - place.y) < BOX_HEIGHT / 2 + 3


def test_a_dag_with_a_cycle_or_no_tasks_can_be_laid_out():
    assert lay_out(Diagram({}, [])).places == []
    cycle = Diagram({name: Box(name, "Go") for name in "ab"}, [Edge("a", "b"), Edge("b", "a"), Edge("a", "a")])
    assert all(len(route.curve) % 3 == 1 for route in lay_out(cycle).routes)


def test_many_long_logs_share_one_allowance_and_a_short_one_stays_whole(tmp_path):
    paths = [tmp_path / f"{number}.log" for number in range(41)]
    for path in paths:
        path.write_text("first\n" + "middle\n" * 40_000 + "last\n")
    paths[0].write_bytes(b"\x1b[31mred\x1b[0m\r\n10%\r100%\n\xff\n")
    logs = read_logs([*paths, tmp_path / "absent.log"])
    assert logs.pop(paths[0]) == "red\n100%\n\ufffd\n"
    assert 4_000_000 < sum(map(len, logs.values())) < 4_300_000
    for text in logs.values():
        assert re.fullmatch(r"first\n(middle\n)+\[\.\.\. [\d,]+ bytes left out.*\n(middle\n)+last\n", text)


def test_only_the_page_loads_the_layout_library():
    code = "import sys, coordinator.cli.commands.graph; sys.exit('pygraphviz' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
