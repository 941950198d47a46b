"""The layout, which is given only sizes, called directly in the browser."""

import json
import random
from itertools import combinations, pairwise, product

import pytest

from tests.project import REPOSITORY

SCRIPTS = sorted((REPOSITORY / "coordinator/render/graph/assets/layout").glob("*.js"))
LAY_OUT = """(text) => {
    const layout = layOut(...JSON.parse(text));
    return JSON.stringify({ ...layout, boxes: Object.fromEntries(layout.boxes) });
}"""


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page()
    page.add_script_tag(content="\n".join(script.read_text() for script in SCRIPTS))
    yield page
    page.close()


def lay_out(page, names, pairs, group_of=None, parent_of=None, label_width=lambda: 0):
    nodes = [
        {"id": name, "width": 100 + len(name) * 8, "height": 54, "group": (group_of or {}).get(name)} for name in names
    ]
    edges = [{"from": start, "to": end, "labelWidth": label_width()} for start, end in pairs]
    groups = [{"id": group, "parent": parent, "width": 150} for group, parent in (parent_of or {}).items()]
    layout = json.loads(page.evaluate(LAY_OUT, json.dumps([nodes, edges, groups])))
    layout["labels"] = [
        {"x": at[0] - edge["labelWidth"] / 2, "y": at[1] - 16, "width": edge["labelWidth"], "height": 14}
        for edge, route in zip(edges, layout["routes"], strict=True)
        if (at := route["labelAt"])
    ]
    return layout


def meet(one, other):
    return all(
        one[at] < other[at] + other[size] and other[at] < one[at] + one[size]
        for at, size in (("x", "width"), ("y", "height"))
    )


def holds(outer, inner):
    return all(
        outer[at] <= inner[at] and inner[at] + inner[size] <= outer[at] + outer[size]
        for at, size in (("x", "width"), ("y", "height"))
    )


def spans(route):
    """The rectangle around each segment of a curve, a little narrower so that it does not touch what it joins."""
    for (x1, y1), (x2, y2) in pairwise(route["curve"][::3]):
        yield {"x": min(x1, x2) + 0.1, "y": min(y1, y2), "width": abs(x2 - x1) - 0.2, "height": abs(y2 - y1) + 0.1}


def crossings(layout):
    """Edges bend only between columns, so two cross where they enter and leave a gap in different orders."""
    gaps = {}
    for route in layout["routes"]:
        for (x1, y1), (x2, y2) in pairwise(route["curve"][::3]):
            gaps.setdefault((x1, x2), []).append((y1, y2))
    return sum((a[0] - b[0]) * (a[1] - b[1]) < 0 for gap in gaps.values() for a, b in combinations(gap, 2))


def random_dag(chance):
    names = [f"t{'x' * chance.randrange(12)}{number}" for number in range(chance.randrange(2, 30))]
    pairs = chance.sample(list(combinations(names, 2)), chance.randrange(len(names)))
    parent_of = {}
    for number in range(min(chance.randrange(6), len(names))):
        parent_of[f"g{number}"] = chance.choice([None, *parent_of])
    group_of = {name: chance.choice([None, *parent_of]) for name in names}
    group_of |= dict(zip(names, parent_of, strict=False))
    chance.shuffle(names)
    return names, pairs, group_of, parent_of


def test_nothing_overlaps_groups_hold_exactly_their_members_and_edges_go_round_boxes(page):
    chance = random.Random(7)
    for _ in range(40):
        names, pairs, group_of, parent_of = random_dag(chance)
        layout = lay_out(page, names, pairs, group_of, parent_of, lambda: chance.choice([0, 0, 40, 120]))
        boxes = layout["boxes"]
        tasks = [boxes[name] for name in names]

        def around(name, parents=group_of | parent_of):
            return [parents[name], *around(parents[name])] if parents[name] else []

        assert not any(meet(*two) for two in combinations(tasks + layout["labels"], 2))
        assert all(holds({"x": 0, "y": 0, **layout}, box) for box in boxes.values())
        for name, group in product(boxes, parent_of):
            if group in around(name):
                assert holds(boxes[group], boxes[name])
            elif name != group and name not in around(group):
                assert not meet(boxes[group], boxes[name])
        for (start, end), route in zip(pairs, layout["routes"], strict=True):
            assert route["curve"][0] == [boxes[start]["x"] + boxes[start]["width"], boxes[start]["y"] + 27]
            assert route["curve"][-1] == [boxes[end]["x"], boxes[end]["y"] + 27]
            assert route["curve"][0][0] < route["curve"][-1][0]
            assert not any(meet(span, task) for span in spans(route) for task in tasks)


def test_a_tree_and_a_long_chain_that_one_task_feeds_have_no_crossings(page):
    tree = [(f"t{number // 3}", f"t{number}") for number in range(1, 400)]
    chain = [(f"step{n - 1}", f"step{n}") for n in range(1, 200)]
    chain += [pair for n in range(200) for pair in (("config", f"read{n}"), (f"read{n}", f"step{n}"))]
    for pairs in (tree, chain):
        names = sorted({name for pair in pairs for name in pair})
        assert crossings(lay_out(page, names, pairs)) == 0


def test_only_the_crossing_that_cannot_be_avoided_is_left_and_the_picture_is_always_the_same(page):
    pairs = [*product("ab", "cd"), ("e", "h"), ("f", "g"), ("c", "j"), ("d", "i")]
    layout = lay_out(page, list("abcdefghij"), pairs)
    assert crossings(layout) == 1
    assert lay_out(page, list("abcdefghij"), pairs) == layout


def test_a_chain_is_level_and_a_fork_stands_between_its_branches(page):
    boxes = lay_out(page, list("abcd"), ["ab", "bc", "bd"])["boxes"]
    assert boxes["c"]["y"] < boxes["d"]["y"]
    assert boxes["a"]["y"] == boxes["b"]["y"] == (boxes["c"]["y"] + boxes["d"]["y"]) / 2


def test_a_cycle_a_loop_and_no_tasks_can_be_laid_out(page):
    assert lay_out(page, [], [])["boxes"] == {}
    layout = lay_out(page, list("ab"), ["ab", "ba", "aa"])
    forth, back, loop = (route["curve"] for route in layout["routes"])
    assert (back[0], back[-1]) == (forth[-1], forth[0])
    assert loop[0][1] == loop[-1][1] == layout["boxes"]["a"]["y"]


def test_the_solver_finds_what_trying_every_position_finds(page):
    chance = random.Random(3)
    problems = [
        [
            {"from": start, "to": end, "gap": chance.randrange(2), "weight": chance.randrange(5)}
            for start, end in chance.sample(list(combinations(range(5), 2)), 6)
        ]
        for _ in range(30)
    ]
    answers = page.evaluate(
        "(all) => all.map((rules) => [...cheapestPositions([0, 1, 2, 3, 4], rules).values()])", problems
    )

    def cost(rules, at):
        if any(at[rule["to"]] - at[rule["from"]] < rule["gap"] for rule in rules):
            return float("inf")
        return sum(rule["weight"] * (at[rule["to"]] - at[rule["from"]]) for rule in rules)

    for rules, answer in zip(problems, answers, strict=True):
        assert cost(rules, answer) == min(cost(rules, at) for at in product(range(5), repeat=5))
