"""Writes pages with the real command, and finds things on them."""

import json
import os

IN_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"
PHONE = {"viewport": {"width": 390, "height": 780}, "has_touch": True, "is_mobile": True}


def draw(project, *arguments, name="d.html"):
    result = project.text("graph", "d", "--output", name, *arguments)
    assert result.status == 0, result.stderr
    return project.root / name


def box(page, node_id):
    return page.locator(f".box[aria-label^={json.dumps(node_id + ',')}]")


def row(page, label):
    return page.locator("#timeline .row").filter(has=page.locator(f".name[title={json.dumps(label)}]"))


def entries(page, section):
    """The names in a section of the details, each with the text of its value."""
    script = "(names) => names.map((n) => [n.textContent, n.nextSibling.querySelector('.value, .file')?.textContent])"
    return dict(page.locator(f"#{section} dt").evaluate_all(script))


def tap(locator):
    """Playwright cannot touch in a stock Firefox."""
    (locator.click if IN_FIREFOX else locator.tap)()


def overlaps(locator):
    """The texts of each two of these elements that cover each other."""
    return locator.evaluate_all(
        """(elements) => {
            const all = elements.map((element) => [element.textContent, element.getBoundingClientRect()]);
            const meet = (a, b) =>
                a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
            return all.flatMap(([one, a], i) =>
                all.slice(0, i).filter(([, b]) => meet(a, b)).map(([other]) => [one, other]));
        }"""
    )
