"""What a cursor in a Python Dag is on. The text may be half typed, so it is scanned and not parsed."""

import re
from dataclasses import dataclass

from coordinator.cli.lsp.answers import AtCursor, Choice, allowed_values, parameter_choices
from coordinator.cli.lsp.documents import Document
from coordinator.model.contract import Handler
from coordinator.model.schema import SchemaView
from coordinator.workspace.checked import CheckedProject

_WORD = re.compile(r"\w+")
_TEXT_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*""")
_CALLEE = re.compile(r"(?:\w+\.)*?(\w+)(?:\s*\.(?:override|partial)\(_*\))*(\s*\.(?:partial|expand))?$")
"""A stub that is called, perhaps through its module and its methods. Earlier calls' arguments have been blanked."""
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)")
_VALUE_OF = re.compile(r"""(\w+)\s*=\s*(["']?)$""")
_LINES_AROUND = 40


@dataclass(frozen=True)
class _Call:
    """The call that encloses a cursor."""

    callee: str
    keywords: list[str]


def at_python_cursor(project: CheckedProject, document: Document, number: int, column: int) -> AtCursor:
    line = document.lines[number]
    found = next((match for match in _WORD.finditer(line) if match.start() <= column <= match.end()), None)
    start, end = found.span() if found else (column, column)
    word, is_keyword = line[start:end], _KEYWORD.match(line, start) is not None
    if not is_keyword and (handlers := _handlers_of_stub(project, document, word, number + 1)):
        return AtCursor(handlers, start=start)
    call = _enclosing_call(document.lines, number, start, end)
    if not call or not (handlers := _handlers_of_stub(project, document, call.callee, number + 1)):
        return AtCursor()
    if value_of := _VALUE_OF.search(line[:start]):
        return AtCursor(choices=_values(handlers[0], value_of[1], is_quoted=bool(value_of[2])), start=start)
    choices = list(parameter_choices(handlers[0], call.keywords, "" if is_keyword else "="))
    is_parameter = any(word in handler.signature.parameters for handler in handlers)
    return AtCursor(handlers if is_parameter else [], word, None, choices, start)


def _handlers_of_stub(project: CheckedProject, document: Document, name: str, line: int) -> list[Handler]:
    """Those of the stub called on this line, or else of those in this file, or else of any stub of that name."""
    stubs = [
        (task.location, checked.handlers[task_id])
        for checked in project.dags.values()
        for task_id, task in checked.dag.tasks.items()
        if task.declared and task.declared.name == name and task_id in checked.handlers
    ]
    in_file = [(location, handler) for location, handler in stubs if location.file == str(document.path)]
    on_line = [(location, handler) for location, handler in in_file if location.line == line]
    if not stubs and any("task.stub" in text for text in document.lines):
        return [handler for handler in project.handlers if handler.id.dag_id is None and handler.id.name == name]
    return list({id(handler): handler for _, handler in on_line or in_file or stubs}.values())


def _enclosing_call(lines: list[str], number: int, start: int, end: int) -> _Call | None:
    before = "\n".join([*lines[max(number - _LINES_AROUND, 0) : number], lines[number][:start]])
    after = "\n".join([lines[number][end:], *lines[number + 1 : number + _LINES_AROUND]])
    before, after = _flattened(before), _flattened(after)
    opening = max(before.rfind(bracket) for bracket in "([{") if before else -1
    while opening >= 0 and re.match(r".(_*)[)\]}]", before[opening:]):
        opening = max(before.rfind(bracket, 0, opening) for bracket in "([{")
    if opening < 0 or before[opening] != "(":
        return None
    callee = _CALLEE.search(before[max(opening - 1000, 0) : opening])
    rest = re.split(r"(?<![(_])\)|\n\s*\n", after)[0]
    return _Call(callee[1], _KEYWORD.findall(f"{before[opening:]},{rest}")) if callee else None


def _flattened(text: str) -> str:
    """Without strings and comments, and with `_` for what is between each pair of brackets."""
    text = _TEXT_OR_COMMENT.sub(" ", text)
    flat: list[str] = []
    openings: list[int] = []
    for character in text:
        if character in ")]}" and openings:
            flat[openings.pop() + 1 :] = "_"
        elif character in "([{":
            openings.append(len(flat))
        flat.append(character)
    return "".join(flat)


def _values(handler: Handler, name: str, *, is_quoted: bool) -> list[Choice]:
    parameter = handler.signature.parameters.get(name)
    values = allowed_values(SchemaView.of(parameter.schema)) if parameter else []
    if is_quoted:
        return [Choice(value, "EnumMember", text=repr(value)[1:-1]) for value in values if isinstance(value, str)]
    return [Choice(repr(value), "EnumMember") for value in values]
