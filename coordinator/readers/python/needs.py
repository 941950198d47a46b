"""Finds the variables and connections that Python code names with literal text."""

import ast
from collections.abc import Iterator

from coordinator.model.diagnostics import Location
from coordinator.model.facts import Mention, Need

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def needs_in(root: ast.AST, file: str, *, enters_functions: bool) -> Iterator[Need]:
    """Without `enters_functions` it is code that declares tasks, whose own connections are found from the tasks."""
    pending = list(ast.iter_child_nodes(root))
    for node in pending:
        if enters_functions or not isinstance(node, _FUNCTIONS):
            pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Call):
            for kind, value, is_optional in _named_by(node, enters_functions):
                if isinstance(value, ast.Constant) and isinstance(value.value, str) and value.value:
                    place = Location(file, value.lineno, value.col_offset + 2, len(value.value))
                    yield Need(kind, Mention(value.value, place), is_optional)


def _named_by(call: ast.Call, with_hooks: bool) -> Iterator[tuple[str, ast.expr | None, bool]]:
    keywords = {keyword.arg or "": keyword.value for keyword in call.keywords}
    first = next(iter(call.args), None)
    match call.func:
        case ast.Attribute(ast.Name("Variable") | ast.Attribute(attr="Variable"), "get"):
            has_default = len(call.args) > 1 or not keywords.keys().isdisjoint(("default", "default_var"))
            yield "variable", first or keywords.get("key"), has_default
        case ast.Attribute(ast.Name("Connection"), "get"):
            yield "connection", first or keywords.get("conn_id"), False
        case ast.Attribute(ast.Name(owner), "get_connection" | "get_hook") if owner.endswith("Hook"):
            yield "connection", first or keywords.get("conn_id"), False
        case _ if with_hooks:
            yield from (("connection", value, False) for name, value in keywords.items() if name.endswith("conn_id"))
