"""Works out what a function may return, as far as its literals tell."""

import ast
from collections.abc import Iterator, Sequence

from coordinator.model.facts import Mention, Returned
from coordinator.model.schema import ANY, json_type
from coordinator.readers.python.scope import FunctionNode, Scope

_UNKNOWN = Returned(ANY)


def read_returns(scope: Scope) -> tuple[Returned, ...]:
    """Reaching the end of the function is not counted."""
    if isinstance(scope.function, ast.Lambda):
        return tuple(_values(scope, scope.function.body))
    returns: list[Returned] = []
    for node in _own_nodes(scope.statements):
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return (_UNKNOWN,)
        if isinstance(node, ast.Return):
            returns += _values(scope, node.value) if node.value else [Returned("null")]
    return tuple(returns)


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, FunctionNode):
            yield node
            yield from _own_nodes(list(ast.iter_child_nodes(node)))


def _values(scope: Scope, node: ast.expr, *, follows_names: bool = True) -> Iterator[Returned]:
    match node:
        case ast.IfExp(_, first, second):
            yield from _values(scope, first, follows_names=follows_names)
            yield from _values(scope, second, follows_names=follows_names)
        case ast.Name(name) if follows_names:
            yield from _values_of_name(scope, name)
        case ast.Constant(str(text)):
            yield Returned("string", (scope.mention(text, node),))
        case ast.Constant(value):
            yield Returned(json_type(value))
        case ast.JoinedStr():
            yield Returned("string")
        case ast.List(items) | ast.Tuple(items):
            yield Returned("array", _words(scope, items))
        case ast.Dict(keys):
            yield Returned("object", _words(scope, keys))
        case ast.Call(ast.Name("dict"), [], keywords) if all(keyword.arg for keyword in keywords):
            yield Returned("object", tuple(scope.mention(str(keyword.arg), node) for keyword in keywords))
        case _:
            yield _UNKNOWN


def _values_of_name(scope: Scope, name: str) -> Iterator[Returned]:
    assigned = scope.values_of(name)
    if assigned is None:
        yield _UNKNOWN
        return
    is_only_returned = all(isinstance(scope.parents.get(use), ast.Return) for use in scope.uses[name])
    for node in assigned:
        for value in _values(scope, node, follows_names=False):
            may_have_changed = value.type in ("array", "object") and not is_only_returned
            yield Returned(value.type) if may_have_changed else value


def _words(scope: Scope, nodes: Sequence[ast.expr | None]) -> tuple[Mention, ...] | None:
    words = []
    for node in nodes:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            return None
        words.append(scope.mention(node.value, node))
    return tuple(words)
