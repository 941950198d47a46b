"""Tells how one option or field differs, leaving out what changes nothing."""

import difflib
import json
import re
from collections.abc import Iterator
from typing import Any

from coordinator.model.changes import Change
from coordinator.model.preview import CLOSING, OPENING, Template

_SHORT = 48
_WIDEST_LINE = 160
_MOST_WORDS = 2000
_CODE = re.compile(f"{OPENING}code [^{CLOSING}]*{CLOSING}")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_PARTS = {
    "sql": re.compile(rf"--[^\n]*|/\*(?![+!]).*?\*/|({_QUOTED}|\$\$.*?\$\$|\w+|\S)", re.DOTALL),
    "bash": re.compile(rf"(?<!\S)#(?!!)[^\n]*|\\\n|((?:{_QUOTED}|\\.|[^\s\\])++|\n)", re.DOTALL),
}
"""The group is what is neither a comment nor layout."""
_WORD = re.compile(r"\w+|\S")
_JINJA_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_BRANCHES = re.compile(r"\{%-?\s*(?:if|elif)\b|\{\{[^}]*\b(?:if|or|and)\b")


def differences(subject: str, before: Any, after: Any, language: str | None = None) -> Iterator[Change]:
    """A mapping is compared key by key, and so is a list of things with names, such as a pod's environment."""
    if before == after and type(before) is type(after):
        return
    old, new = _by_key(before), _by_key(after)
    if old is not None and new is not None and (old or new):
        for key in old | new:
            inner = "sql" if key in ("sql", "query") else language
            yield from differences(f"{subject}.{key}", old.get(key), new.get(key), inner)
    elif _meaning(before, language) != _meaning(after, language):
        yield _change(subject, before, after)


def hidden_differences(subject: str, before: tuple[Template, ...], after: tuple[Template, ...]) -> Iterator[Change]:
    """For a field that is rendered alike for the sample run: on another day or in another branch it may not be."""
    old, new = ("\n".join(_JINJA_COMMENT.sub("", each.source) for each in side) for side in (before, after))
    if _WORD.findall(old.replace('"', "'")) == _WORD.findall(new.replace('"', "'")):
        return
    if _BRANCHES.search(old) or _BRANCHES.search(new) or _elsewhen(before) != _elsewhen(after):
        yield Change("changed", subject, old, new, "in some runs", tuple(_lines(old, new)))


def edit_of(change: Change) -> str:
    """The same for the same edit, even of different texts."""
    before, after = change.before, change.after
    if change.kind == "changed" and isinstance(before, str | list) and isinstance(after, str | list):
        changed = ["\n".join(line[1:] for line in change.lines if line[0] == sign) for sign in "-+"]
        old, new = map(_WORD.findall, changed if change.lines else (as_text(before), as_text(after)))
        if len(old) + len(new) < _MOST_WORDS:
            steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
            edits = [(old[a:b], new[c:d]) for step, a, b, c, d in steps if step != "equal"]
            if edits and change.subject not in ("schedule", "start_date", "end_date"):
                return json.dumps(edits)
    return json.dumps([as_text(before), as_text(after)])


def as_text(value: Any) -> str:
    """With no digests, which tell a reader nothing."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _CODE.sub(f"{OPENING}code{CLOSING}", text)


def _change(subject: str, before: Any, after: Any) -> Change:
    old, new = as_text(before), as_text(after)
    if old == new and _CODE.search(json.dumps(after, ensure_ascii=False)):
        return Change("changed", subject, effect="its code")
    is_short = max(len(old), len(new)) <= _SHORT and "\n" not in old + new
    lines = () if is_short else tuple(_lines(_spread(before), _spread(after)))
    return Change(
        "added" if before is None else "removed" if after is None else "changed", subject, before, after, "", lines
    )


def _by_key(value: Any) -> dict[str, Any] | None:
    if value is None or isinstance(value, dict):
        return value or {}
    if isinstance(value, list) and all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in value):
        rest = {item["name"]: {key: part for key, part in item.items() if key != "name"} for item in value}
        named = {name: parts["value"] if parts.keys() == {"value"} else parts or "" for name, parts in rest.items()}
        return named if len(named) == len(value) else None
    return None


def _meaning(value: Any, language: str | None) -> Any:
    """In a here-document, layout and `#` may matter."""
    if isinstance(value, list):
        return [_meaning(item, language) for item in value]
    if not isinstance(value, str):
        return json.dumps(value, sort_keys=True)
    if language not in _PARTS or (language == "bash" and "<<" in value):
        return [value]
    parts = [part for part in _PARTS[language].findall(value) if part]
    return [part for part, previous in zip([*parts, "\n"], ["\n", *parts], strict=True) if not part == previous == "\n"]


def _elsewhen(templates: tuple[Template, ...]) -> list[str]:
    return [each.elsewhen for each in templates if each.elsewhen]


def _spread(value: Any) -> str:
    """One line for each item."""
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    return "" if value is None else as_text(value)


def _lines(before: str, after: str) -> Iterator[str]:
    """Lines that differ only in their indentation count as the same, unless nothing else differs."""
    old, new = ([line.rstrip() for line in text.split("\n") if line.strip()] for text in (before, after))
    keys = [[line.strip() for line in side] for side in (old, new)]
    matcher = difflib.SequenceMatcher(None, *(keys if keys[0] != keys[1] else (old, new)))
    for number, group in enumerate(matcher.get_grouped_opcodes(1)):
        lines = [
            (sign, line)
            for step, a, b, c, d in group
            for sign, part in (((" ", new[c:d]),) if step == "equal" else (("-", old[a:b]), ("+", new[c:d])))
            for line in part
        ]
        indent = min(len(line) - len(line.lstrip()) for _, line in lines)
        yield from [" ..."] * (number > 0)
        yield from _narrowed([(sign, line[indent:]) for sign, line in lines])


def _narrowed(lines: list[tuple[str, str]]) -> Iterator[str]:
    """One long line that is replaced by another is shown word by word."""
    removed, added = ([line for its, line in lines if its == sign] for sign in "-+")
    if len(removed) == len(added) == 1 and max(len(removed[0]), len(added[0])) > _WIDEST_LINE:
        old, new = removed[0].split(" "), added[0].split(" ")
        for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(3):
            yield f"-... {' '.join(old[group[0][1] : group[-1][2]])} ..."
            yield f"+... {' '.join(new[group[0][3] : group[-1][4]])} ..."
    else:
        yield from (sign + line for sign, line in lines)
