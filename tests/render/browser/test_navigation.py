"""Finding one's way through a large run, with a mouse, a keyboard or two fingers."""

import re

import pytest
from playwright.sync_api import expect

from tests.project import Project
from tests.render.browser.pages import IN_FIREFOX, PHONE, box, draw, entries, overlaps, row, tap

LONG_ID = "notify_the_finance_team_that_the_numbers_of_the_day_are_ready_for_europe"
HANDLERS = """
    @handler
    def files() -> list[str]:
        return [f"part-{number}.csv" for number in range(120)]

    @task_handler(dag_id="d", task_id="ingest.parse")
    def parse(path: str) -> int:
        if path in ("part-17.csv", "part-111.csv"):
            fail(f"cannot read {path}")
        return 1

    def fail(message):
        raise ValueError(message)
"""
DAG = f"""
    from airflow.providers.standard.operators.empty import EmptyOperator as Empty
    from airflow.sdk import DAG, TaskGroup, task

    @task.stub
    def files(): ...
    @task.stub
    def parse(path): ...

    with DAG("d"):
        start, end = Empty(task_id="start"), Empty(task_id="end")
        paths = start >> files()
        with TaskGroup("ingest", group_display_name="Take in"):
            parse.expand(path=paths) >> Empty(task_id="merge") >> end
        for shop in range(10):
            with TaskGroup(f"shop_{{shop}}"):
                first = start >> Empty(task_id="first")
                with TaskGroup("steps"):
                    first >> [Empty(task_id=f"step_{{number}}") for number in range(29)]
        start >> Empty(task_id="{LONG_ID}")
"""


@pytest.fixture(scope="module")
def large_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("large"))
    project.handlers(HANDLERS)
    project.write("dags/d.py", DAG)
    project.text("run", "d")
    return draw(project, "--run", "last")


def is_inside(page, inner, outer="#graph"):
    one, other = inner.bounding_box(), page.locator(outer).bounding_box()
    return all(
        other[at] <= one[at] and one[at] + one[size] <= other[at] + other[size]
        for at, size in (("x", "width"), ("y", "height"))
    )


def test_each_failure_is_one_click_away_and_has_a_sign_besides_its_colour(visit, large_run):
    page = visit(large_run)
    failures = page.locator("#failures button")
    expect(failures).to_have_count(2)
    expect(failures.last).to_be_in_viewport()
    expect(failures.last).to_contain_text("cannot read part-111.csv")
    failures.last.click()
    expect(page.locator("#details h2")).to_have_text("ingest.parse[111]")
    assert entries(page, "arguments") == {"path": '"part-111.csv"'}
    assert page.locator(".cell").all_text_contents()[:3] == ["✕17", "✕111", "0"]
    expect(row(page, "ingest.parse[111]").get_by_role("img", name="failed")).to_have_text("✕")
    expect(box(page, "ingest.parse").locator(".badge")).to_have_text("✕")

    expect(row(page, "ingest.parse[3]")).to_have_count(0)
    row(page, "ingest.parse").click()
    expect(row(page, "ingest.parse[3]")).to_contain_text("part-3.csv")
    page.get_by_role("button", name="2 failed").click()
    expect(page.locator("#timeline .row")).to_have_count(2)
    expect(page.locator("#count")).to_have_text("1 of 306 tasks, 2 instances")


def test_groups_start_collapsed_except_around_the_failure_and_open_and_close(visit, large_run):
    page = visit(large_run)
    expect(page.locator(".cluster .title")).to_have_text(["Take in"])
    expect(page.locator(".box.group")).to_have_count(10)
    page.locator(".cluster .handle").click()
    expect(box(page, "ingest").locator(".outcome")).to_have_text("✕ 2 of 121 failed")
    expect(box(page, "ingest.parse")).to_have_count(0)
    box(page, "ingest").click()
    assert is_inside(page, box(page, "ingest.parse"), ".cluster .area")
    expect(box(page, "ingest.parse").locator(".title")).to_have_text("parse")

    page.get_by_role("button", name="Expand all").click()
    expect(page.locator(".box")).to_have_count(306)
    expect(page.locator(".cluster")).to_have_count(21)
    assert box(page, "ingest.parse").locator(".badge").bounding_box()["width"] > 12
    page.get_by_role("button", name="Collapse all").click()
    expect(page.locator(".box")).to_have_count(15)


def test_what_is_upstream_and_downstream_is_listed_and_highlighted(visit, large_run):
    page = visit(large_run)
    box(page, "ingest.parse").click()
    assert sorted(page.locator(".box.upstream .title").all_text_contents()) == ["files", "start"]
    assert sorted(page.locator(".box.downstream .title").all_text_contents()) == ["end", "merge"]
    assert (page.locator(".edge.upstream").count(), page.locator(".edge.downstream").count()) == (2, 2)
    expect(page.locator("#upstream .link")).to_have_text(["✓files", "✓start"])
    page.locator("#downstream .link").first.click()
    expect(page.locator("#details h2")).to_have_text("ingest.merge")
    expect(page.locator(".remark")).to_contain_text("because of a failure upstream.✕ingest.parse")


def test_search_filters_counts_and_opens_the_groups_around_a_match(visit, large_run):
    page = visit(large_run)
    search = page.get_by_label("Find a task")
    search.fill("STEP_28")
    expect(page.locator("#count")).to_have_text("10 of 306 tasks")
    expect(page.locator("#timeline .row")).to_have_count(10)
    expect(page.locator(".box:not(.unmatched)")).to_have_count(10)
    for key, shop in (("Enter", 0), ("Enter", 1), ("Shift+Enter", 0), ("Shift+Enter", 9)):
        search.press(key)
        expect(page.locator("#details h2")).to_have_text(f"shop_{shop}.steps.step_28")
        assert is_inside(page, box(page, f"shop_{shop}.steps.step_28"))
    search.fill("part-99.")
    search.press("Enter")
    expect(page.locator("#details h2")).to_have_text("ingest.parse[99]")
    expect(visit(large_run, page.url[page.url.index("#") :]).locator("#details h2")).to_have_text("ingest.parse[99]")
    search.fill("nothing of the kind")
    expect(page.locator("#count")).to_have_text("0 of 306 tasks")


def test_a_search_matches_a_groups_label_and_keeps_what_is_around_its_match_bright(visit, large_run):
    page = visit(large_run)
    search = page.get_by_label("Find a task")

    def bright():
        script = "(boxes) => boxes.filter((b) => getComputedStyle(b).opacity === '1').map((b) => b.ariaLabel)"
        return {label.partition(",")[0] for label in page.locator(".box").evaluate_all(script)}

    search.fill("take in")
    expect(page.locator("#count")).to_have_text("2 of 306 tasks, 121 instances")
    search.fill("merge")
    assert bright() == {"start", "files", "ingest.parse", "ingest.merge", "end"}
    search.fill("first")
    search.press("Enter")
    assert {"start", "shop_0.first", "shop_0.steps"} <= bright()
    assert not bright() & {"files", "end"}


def test_the_address_opens_the_instance_as_typed_and_back_returns_to_the_one_before(visit, large_run):
    page = visit(large_run, "#ingest.parse[88]")
    heading = page.locator("#details h2")
    expect(heading).to_have_text("ingest.parse[88]")
    expect(row(page, "ingest.parse[88]")).to_be_in_viewport()
    page.locator("#failures button").last.click()
    assert page.url.endswith("#ingest.parse[111]")
    for key in ("Escape", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(heading).to_have_text("end")
    for move, label in (("back", "ingest.parse[111]"), ("back", "ingest.parse[88]"), ("forward", "ingest.parse[111]")):
        page.evaluate(f"history.{move}()")
        expect(heading).to_have_text(label)
    expect(visit(large_run, "#ingest.parse%5B5%5D").locator("#details h2")).to_have_text("ingest.parse[5]")
    notice = visit(large_run, "#ingest.parse[188]").locator("#unknown")
    expect(notice).to_have_text("This run has no ingest.parse[188].")


def test_the_graphs_first_tab_stop_takes_the_arrow_keys(visit, large_run):
    page = visit(large_run, "#files")
    while not page.evaluate("document.activeElement.closest('#graph') !== null"):
        page.keyboard.press("Tab")
    expect(box(page, "files")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(box(page, "ingest")).to_be_focused()


def test_on_a_phone_choosing_a_task_goes_to_its_details_and_back_returns_to_the_graph(visit, large_run):
    page = visit(large_run, "#ingest.parse[3]", **PHONE)
    expect(page.locator("#details h2")).not_to_be_in_viewport()
    tap(box(page, "ingest.parse"))
    expect(page.locator("#details h2")).to_have_text("ingest.parse[17]")
    expect(page.locator("#details h2")).to_be_in_viewport()
    page.evaluate("history.back()")
    expect(page.locator("#graph")).to_be_in_viewport(ratio=1)


def test_a_long_id_keeps_both_its_ends(visit, large_run):
    page = visit(large_run, f"#{LONG_ID}")
    expect(box(page, LONG_ID).locator(".title")).to_have_text(re.compile(r"^notify_the_\w+…\w+_for_europe$"))
    start, end = row(page, LONG_ID).locator(".name > span").all()
    assert start.evaluate("(part) => 0 < part.clientWidth && part.clientWidth < part.scrollWidth")
    expect(end).to_have_text("ready_for_europe")
    expect(end).to_be_in_viewport(ratio=0.99)


def test_the_keyboard_reaches_search_first_and_everything_in_a_few_tabs(visit, large_run):
    page = visit(large_run)
    page.keyboard.press("Tab")
    expect(page.get_by_label("Find a task")).to_be_focused()
    parts = []
    # Firefox also stops at each part that scrolls.
    while not page.locator("#details button:focus").count():
        page.keyboard.press("Tab")
        expect(page.locator(":focus")).to_be_in_viewport()
        parts.append(page.evaluate("document.activeElement.closest('main > section, header').id"))
        assert len(parts) < (20 if IN_FIREFOX else 15)
    assert list(dict.fromkeys(parts)) == ["", "graph", "overview", "details"]
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#details h2")).to_have_text("ingest.parse[111]")
    expect(page.locator(".cell.selected")).to_be_focused()
    page.keyboard.press("/")
    expect(page.get_by_label("Find a task")).to_be_focused()
    expect(page.get_by_label("Find a task")).to_have_value("")


def test_the_arrow_keys_follow_edges_and_the_focus_stays_in_view(visit, large_run):
    page = visit(large_run)

    def press(key):
        page.keyboard.press(key)
        assert is_inside(page, page.locator(":focus"))
        return page.locator(":focus").get_attribute("aria-label").partition(",")[0]

    keys = ["Escape", "ArrowRight", "ArrowRight", "ArrowRight", *["ArrowLeft"] * 4]
    way = ["ingest.parse", "ingest.merge", "end", "end", "ingest.merge", "ingest.parse", "files", "start"]
    assert list(map(press, keys)) == way
    branches = [press("ArrowRight"), *(press("ArrowUp") for _ in range(11)), *(press("ArrowDown") for _ in range(11))]
    assert set(branches) == {"files", LONG_ID, *(f"shop_{number}" for number in range(10))}
    while not (shop := press("ArrowUp")).startswith("shop"):
        pass
    expect(page.locator("#details h2")).to_have_text(shop)
    assert list(map(press, ["Enter", "ArrowRight", "Backspace"])) == [f"{shop}.first", f"{shop}.steps", shop]


def test_a_drag_moves_the_graph_and_selects_nothing(visit, large_run):
    page = visit(large_run)
    heading, before = page.locator("#details h2").text_content(), box(page, "ingest.merge").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] - 30, before["y"] + 50, steps=3)
    page.mouse.up()
    assert box(page, "ingest.merge").bounding_box()["x"] == pytest.approx(before["x"] - 50, abs=1)
    expect(page.locator("#details h2")).to_have_text(heading)


def test_on_a_phone_no_labels_overlap_and_a_failure_is_one_tap_away(visit, large_run):
    page = visit(large_run, **PHONE)
    expect(page.locator(".mark").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for labels in (".mark, .axis > h2, .axis > .took", "#scene text:not(.badge text)", "#heading > *, #tally > *"):
        assert overlaps(page.locator(labels)) == []

    tap(page.locator("#failures button").last)
    expect(page.locator("#details h2")).to_have_text("ingest.parse[111]")
    expect(page.locator("#arguments")).to_be_in_viewport()


@pytest.mark.skipif(IN_FIREFOX, reason="only Chromium can be sent two fingers")
def test_on_a_phone_a_pinch_zooms(visit, large_run):
    page = visit(large_run, **PHONE)
    before = box(page, "ingest.parse").bounding_box()["width"]
    middle = page.locator("#graph").bounding_box()["y"] + 150
    touch = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 40), ("touchMove", 60), ("touchMove", 80), ("touchEnd", 0)):
        fingers = [{"id": side + 1, "x": 195 + side * reach, "y": middle} for side in (-1, 1)] if reach else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert box(page, "ingest.parse").bounding_box()["width"] == pytest.approx(2 * before, rel=0.05)
