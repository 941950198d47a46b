"""Finds a function in a Python file."""

import ast
import contextlib
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coordinator.model.contract import Handler
from coordinator.model.diagnostics import Location
from coordinator.model.facts import Body
from coordinator.readers.python.bindings import Bindings
from coordinator.readers.python.body import read_body
from coordinator.readers.python.joined_text import MAY_HAVE_ANY, read_joined_text
from coordinator.readers.python.references import Reference, read_references
from coordinator.readers.python.scope import FunctionNode, Scope


class _Read(NamedTuple):
    body: Body | None = None
    references: tuple[Reference, ...] = ()


class PythonSources:
    """Reads each file once, so make a new one after an edit. What cannot be read or found gives None."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._trees: dict[str, ast.Module] = {}
        self._bindings: dict[str, Bindings] = {}
        self._found: dict[tuple[str, int], list[tuple[FunctionNode, Sequence[ast.AST]]]] = {}
        self._functions: dict[tuple[str, int, bool, bool], _Read] = {}

    def text(self, file: str) -> str:
        if file not in self._texts:
            try:
                with tokenize.open(file) as stream:
                    self._texts[file] = stream.read()
            except (OSError, SyntaxError, ValueError):
                self._texts[file] = ""
        return self._texts[file]

    def tree(self, file: str) -> ast.Module:
        if file not in self._trees:
            try:
                # Importing the file has given any warning about it already.
                with warnings.catch_warnings(action="ignore"):
                    self._trees[file] = ast.parse(self.text(file))
            except (SyntaxError, ValueError, RecursionError):
                self._trees[file] = ast.Module([], [])
        return self._trees[file]

    def body(self, file: str, line: int, *, is_lambda: bool = False, is_hook: bool = False) -> Body | None:
        """`line` is that of the `def`, or of one of its decorators. A hook's one argument is the context."""
        return self._function(file, line, is_lambda, is_hook).body

    def references(self, file: str, line: int, *, is_lambda: bool = False) -> tuple[Reference, ...]:
        return self._function(file, line, is_lambda, False).references

    def bindings(self, file: str) -> Bindings:
        if file not in self._bindings:
            self._bindings[file] = Bindings(self.tree(file))
        return self._bindings[file]

    def functions_at(self, file: str, line: int) -> list[FunctionNode]:
        """Those whose `def`, or one of whose decorators, is on the line. There are several only if some are lambdas."""
        return [function for function, _ in self._at(file, line)]

    def missing_commas(self, file: str) -> tuple[Location, ...]:
        if not MAY_HAVE_ANY.search(text := self.text(file)):
            return ()
        return tuple(read_joined_text(self.tree(file), file, text.split("\n")))

    def handler_body(self, handler: Handler) -> Body | None:
        """None also for a handler that never asks for its context, which spares parsing most files."""
        file, line = handler.location.file, handler.location.line
        if not line or not file.endswith(".py") or "get_current_context" not in self.text(file):
            return None
        return self.body(file, line)

    def _at(self, file: str, line: int) -> list[tuple[FunctionNode, Sequence[ast.AST]]]:
        if (file, line) not in self._found:
            self._found[file, line] = list(_functions_at(self.tree(file), line))
        return self._found[file, line]

    def _function(self, file: str, line: int, is_lambda: bool, is_hook: bool) -> _Read:
        key = file, line, is_lambda, is_hook
        if key not in self._functions:
            self._functions[key] = _Read()
            with contextlib.suppress(RecursionError):
                found = [f for f in self._at(file, line) if isinstance(f[0], ast.Lambda) == is_lambda]
                if len(found) == 1:
                    function, enclosing = found[0]
                    scope = Scope(function, file, self.text(file).split("\n"), is_hook=is_hook)
                    self._functions[key] = _Read(read_body(scope, enclosing), tuple(read_references(scope)))
        return self._functions[key]


def _functions_at(node: ast.AST, line: int, *enclosing: ast.AST) -> Iterator[tuple[FunctionNode, Sequence[ast.AST]]]:
    """Each with the nodes around it, outermost first."""
    for child in ast.iter_child_nodes(node):
        own_line = getattr(child, "lineno", line)
        decorators = getattr(child, "decorator_list", None)
        first_line = decorators[0].lineno if decorators else own_line
        if first_line <= line <= getattr(child, "end_lineno", line):
            if isinstance(child, FunctionNode) and line <= own_line:
                yield child, enclosing
            yield from _functions_at(child, line, *enclosing, child)
