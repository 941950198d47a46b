"""Finds the names that a function takes from a loop in which it is defined."""

import ast
from collections.abc import Iterator, Sequence

from coordinator.model.facts import Mention
from coordinator.readers.python.scope import FunctionNode, Scope


def read_loop_variables(scope: Scope, enclosing: Sequence[ast.AST]) -> Iterator[Mention]:
    """Each at its first use. `enclosing` are the nodes around the function, outermost first."""
    if not any(isinstance(node, ast.For) for node in enclosing):
        return
    free = {name for name, uses in scope.uses.items() if uses and scope.is_unchanged(name)} - scope.parameters
    for node in reversed(enclosing):
        if isinstance(node, FunctionNode):
            free -= {inner.arg for inner in ast.walk(node.args) if isinstance(inner, ast.arg)} | _names(node, ast.Store)
        elif isinstance(node, ast.For) and not any(isinstance(inner, ast.Break) for inner in _own_nodes(node)):
            for name in sorted(found := free & _varying(node)):
                yield scope.mention(name, scope.uses[name][0])
            free -= found


def varies_in_a_loop(value: ast.expr, enclosing: Sequence[ast.AST]) -> bool:
    """Whether an expression reads a name that changes with each turn of a loop around it."""
    return any(_varying(node) & _names(value, ast.Load) for node in enclosing if isinstance(node, ast.For))


def _varying(loop: ast.For) -> set[str]:
    """The loop's own variables, and the names that its body works out from them."""
    names = _names(loop.target, ast.Store)
    for node in _own_nodes(loop):
        if isinstance(node, ast.Assign) and names & _names(node.value, ast.Load):
            names.update(*(_names(target, ast.Store) for target in node.targets))
    return names


def _names(root: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in (root, *_own_nodes(root)) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _own_nodes(root: ast.AST) -> Iterator[ast.AST]:
    """In the order of the source, without those of the functions inside it."""
    for node in ast.iter_child_nodes(root):
        if not isinstance(node, FunctionNode):
            yield node
            yield from _own_nodes(node)
