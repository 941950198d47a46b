"""Reads the calls that a function makes of names from outside it."""

import ast
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from coordinator.model.facts import Mention
from coordinator.readers.python.body import is_guarded
from coordinator.readers.python.scope import FunctionNode, Scope


class Fate(Enum):
    """What becomes of the object that a call gives."""

    UNUSED = auto()
    """It is at most returned, or wired with `>>`."""
    EXECUTED = auto()
    """Its `execute` is called, and nothing else of it."""
    UNKNOWN = auto()


class CallSite(Struct, frozen=True):
    path: tuple[str, ...]
    """Such as `("helpers", "load")`."""
    is_imported: bool
    """True if the function imports it, and `path` starts with its package."""
    written: Mention
    texts: dict[str, str]
    """The keywords that are given literal text."""
    fate: Fate
    arguments: tuple[int, tuple[str, ...]] | None
    """How many go by position, and which by name. None if some are unpacked, or if an error there is caught."""


def read_calls(scope: Scope) -> Iterator[CallSite]:
    """Not those in a nested function, or in a `with` that makes a Dag."""
    imports = dict(_imports(scope))
    defined = {node.name for node in scope.nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    for call in (node for node in scope.nodes if isinstance(node, ast.Call)):
        path = _path(call.func)
        if not path or path[0] in scope.parameters or path[0] in defined or not scope.is_unchanged(path[0]):
            continue
        if not any(_is_apart(parent) for parent, _ in scope.ancestry(call)):
            literals = ((k.arg, k.value.value) for k in call.keywords if k.arg and isinstance(k.value, ast.Constant))
            yield CallSite(
                (*imports.get(path[0], path[:1]), *path[1:]),
                path[0] in imports,
                scope.mention(path[-1], call.func),
                {name: value for name, value in literals if isinstance(value, str)},
                _fate(scope, call),
                _arguments(scope, call),
            )


def _arguments(scope: Scope, call: ast.Call) -> tuple[int, tuple[str, ...]] | None:
    names = tuple(keyword.arg or "" for keyword in call.keywords)
    is_unpacked = "" in names or any(isinstance(argument, ast.Starred) for argument in call.args)
    return None if is_unpacked or is_guarded(scope, call) else (len(call.args), names)


def _imports(scope: Scope) -> Iterator[tuple[str, tuple[str, ...]]]:
    for node in scope.nodes:
        if isinstance(node, ast.ImportFrom):
            package = ("." * node.level + (node.module or "")).split(".")
            yield from ((alias.asname or alias.name, (*package, alias.name)) for alias in node.names)
        elif isinstance(node, ast.Import):
            for alias in node.names:
                path = tuple(alias.name.split("."))
                yield (alias.asname, path) if alias.asname else (path[0], path[:1])


def _path(node: ast.expr) -> tuple[str, ...]:
    """Empty unless the node is a name, or a chain of attributes of one."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(owner, attribute) if start := _path(owner):
            return (*start, attribute)
    return ()


def _is_apart(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return any("dag" in ast.unparse(item).lower() for item in node.items)
    return isinstance(node, FunctionNode)


def _fate(scope: Scope, node: ast.expr, *, follows_names: bool = True) -> Fate:
    match scope.parents.get(node):
        case None | ast.Expr() | ast.Return():
            return Fate.UNUSED
        case ast.BinOp(op=ast.RShift() | ast.LShift()) | ast.List() | ast.Tuple() | ast.ListComp() as holder:
            fate = _fate(scope, holder, follows_names=follows_names)
            return fate if fate is Fate.UNUSED else Fate.UNKNOWN
        case ast.Attribute(attr="execute"):
            return Fate.EXECUTED
        case ast.Assign([ast.Name(name)]) if follows_names and scope.values_of(name):
            fates = {_fate(scope, use, follows_names=False) for use in scope.uses[name]} - {Fate.UNUSED}
            return Fate.UNKNOWN if Fate.UNKNOWN in fates else Fate.EXECUTED if fates else Fate.UNUSED
    return Fate.UNKNOWN
