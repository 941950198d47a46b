"""Reads the explanations from the rules, and from the pages that explain the other codes."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files

from coordinator.checks.rule import all_rules
from coordinator.model.codes import Code

COMMANDS = "commands"
"""The name of the hunk that is not a file."""

_ENTRY = re.compile(
    r"(?P<meaning>.+?)\n\n(?P<why>.+?)\n\n```diff\n(?P<example>.+?)\n```\n\n(?P<remedy>.+?)\s*",
    re.DOTALL,
)


@dataclass(frozen=True)
class Explanation:
    code: Code
    section: str
    meaning: str
    why: str
    example: str
    remedy: str

    @property
    def mistaken(self) -> dict[str, str]:
        """The text of each of the example's files, by name."""
        return self._side("+")

    @property
    def mended(self) -> dict[str, str]:
        return self._side("-")

    def _side(self, left_out: str) -> dict[str, str]:
        _, *parts = re.split(r"^@@ (.+) @@\n", self.example, flags=re.MULTILINE)
        texts = {
            name: "".join(f"{line[1:]}\n" for line in hunk.splitlines() if not line.startswith(left_out))
            for name, hunk in zip(parts[::2], parts[1::2], strict=True)
        }
        return {name: text for name, text in texts.items() if text}


@functools.cache
def explanations() -> dict[Code, Explanation]:
    """In the order of the manual: stubs, then the rules, then all that can go wrong around them."""
    paged = list(_from_pages())
    entries = [*paged, *(_read(rule.code, rule.section, rule.explanation) for rule in all_rules())]
    sections = list(dict.fromkeys(entry.section for entry in (paged[0], *entries[len(paged) :], *paged)))
    return {entry.code: entry for entry in sorted(entries, key=lambda entry: sections.index(entry.section))}


def _from_pages() -> Iterator[Explanation]:
    for page in sorted(files(__package__).joinpath("pages").iterdir(), key=lambda page: page.name):
        for section in re.split(r"^## ", page.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
            title, *entries = re.split(r"^### ", section, flags=re.MULTILINE)
            for slug, _, text in (entry.partition("\n\n") for entry in entries):
                yield _read(Code(slug), title.strip(), text)


def _read(code: Code, section: str, text: str) -> Explanation:
    match = _ENTRY.fullmatch(text)
    assert match, f"the explanation of {code} lacks one of its parts"
    meaning, why, remedy = (" ".join(match[part].split()) for part in ("meaning", "why", "remedy"))
    return Explanation(code, section, meaning, why, match["example"], remedy)
