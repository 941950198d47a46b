"""Reads the explanations from their pages."""

import functools
import re
from dataclasses import dataclass
from importlib.resources import files

from coordinator.model.codes import Code

COMMANDS = "commands"
"""The name of the hunk that is not a file."""

_ENTRY = re.compile(
    r"(?P<slug>\S+)\n\n(?P<meaning>.+?)\n\n(?P<why>.+?)\n\n```diff\n(?P<example>.+?)\n```\n\n(?P<remedy>.+?)\s*",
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
    """In the order of the manual."""
    found = {}
    for page in sorted(files(__package__).joinpath("pages").iterdir(), key=lambda page: page.name):
        for section in re.split(r"^## ", page.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
            title, *entries = re.split(r"^### ", section, flags=re.MULTILINE)
            for entry in entries:
                match = _ENTRY.fullmatch(entry)
                assert match, f"an explanation lacks one of its parts: {entry[:40]}"
                slug, *parts = match.groups()
                found[Code(slug)] = Explanation(Code(slug), title.strip(), *parts)
    return found
