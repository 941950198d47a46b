"""Reads a function's uses of names from outside it: the attributes that it takes from them, and its calls of them."""

import ast
from collections.abc import Iterator
from enum import Enum, auto

from msgspec import Struct

from coordinator.model.facts import Mention
from coordinator.readers.python.body import is_guarded
from coordinator.readers.python.scope import FunctionNode, Scope, imported_paths

RESULT = "()"
"""The step of a path from what is called to what the call gives."""
_ERRORS = ("AttributeError", "ImportError", "NameError", "TypeError")
"""What a name, an attribute or a call that is wrong raises."""
_Imports = dict[str, tuple[str, ...]]


class Fate(Enum):
    """What becomes of the object that a call gives."""

    UNUSED = auto()
    """It is at most returned, or wired with `>>`."""
    EXECUTED = auto()
    """Its `execute` is called, and nothing else of it."""
    UNKNOWN = auto()


class Reference(Struct, frozen=True):
    """A name with the attributes that follow it. Nearly all are right, so the details are worked out on request."""

    path: tuple[str, ...]
    """Such as `("helpers", "load")`, or `("Hook", RESULT, "run")` for `hook.run` after `hook = Hook()`."""
    is_imported: bool
    """True if the function imports it, and `path` starts with its package."""
    call: ast.Call | None
    node: ast.expr
    scope: Scope

    def written(self, step: int = -1) -> Mention:
        """Where a step of the path is written."""
        node = self.node
        for _ in self.path[step:][1:]:
            node = node.value if isinstance(node, ast.Attribute) else node
        name, line, end = self.path[step], node.end_lineno or 0, node.end_col_offset or 0
        if isinstance(node, ast.Attribute):
            start = max(end - len(node.attr.encode()), 0)
            node = ast.Name(name, lineno=line, end_lineno=line, col_offset=start, end_col_offset=end)
        return self.scope.mention(name, node)

    @property
    def arguments(self) -> tuple[int, tuple[str, ...]] | None:
        """How many go by position, and which by name. None if it is not called, or some are unpacked."""
        if not self.call or any(isinstance(argument, ast.Starred) for argument in self.call.args):
            return None
        names = tuple(keyword.arg or "" for keyword in self.call.keywords)
        return None if "" in names else (len(self.call.args), names)

    @property
    def texts(self) -> dict[str, str]:
        """The keywords that are given literal text."""
        keywords = self.call.keywords if self.call else ()
        literals = ((k.arg, k.value.value) for k in keywords if k.arg and isinstance(k.value, ast.Constant))
        return {name: value for name, value in literals if isinstance(value, str)}

    @property
    def fate(self) -> Fate:
        return _fate(self.scope, self.call) if self.call else Fate.UNKNOWN

    @property
    def is_apart(self) -> bool:
        """True in a nested function, and in a `with` that makes a Dag."""
        return any(_is_apart(parent) for parent, _ in self.scope.ancestry(self.node))

    @property
    def is_excused(self) -> bool:
        """True if an error there is caught, or if it is in a nested function or class, which has names of its own."""
        if any(isinstance(parent, FunctionNode | ast.ClassDef) for parent, _ in self.scope.ancestry(self.node)):
            return True
        return is_guarded(self.scope, self.node, _ERRORS)

    @property
    def is_a_fallback(self) -> bool:
        return any(isinstance(parent, ast.ExceptHandler) for parent, _ in self.scope.ancestry(self.node))

    @property
    def may_be_for_elsewhere(self) -> bool:
        """True under a condition that may be about the machine, since it has a part with no local value."""
        for parent, child in self.scope.ancestry(self.node):
            match parent:
                case ast.If(test) | ast.IfExp(test) | ast.BoolOp(_, [test, *_]) if child is not test:
                    for part in test.values if isinstance(test, ast.BoolOp) else [test]:
                        if not any(self.scope.is_local(n.id) for n in ast.walk(part) if isinstance(n, ast.Name)):
                            return True
        return False


def read_references(scope: Scope) -> Iterator[Reference]:
    imports = _imports(scope)
    for node in scope.nodes:
        if not _is_read(node):
            continue
        assert isinstance(node, ast.expr)
        parent = scope.parents.get(node)
        if isinstance(parent, ast.Attribute) and _is_read(parent):
            continue
        path = _path(scope, node)
        if path and path[-1] != RESULT and (start := imports.get(path[0], path[:1])):
            call = parent if isinstance(parent, ast.Call) and parent.func is node else None
            yield Reference((*start, *path[1:]), path[0] in imports, call, node, scope)


def _is_read(node: ast.AST) -> bool:
    return (type(node) is ast.Name or type(node) is ast.Attribute) and type(node.ctx) is ast.Load


def _imports(scope: Scope) -> _Imports:
    """The path of each name that the function imports. It is empty for one that may be either of two things."""
    found: _Imports = {}
    for node in scope.nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for name, path in imported_paths(node).items():
                found[name] = path if found.get(name, path) == path else ()
    return found


def _path(scope: Scope, node: ast.expr, *, follows_names: bool = True) -> tuple[str, ...]:
    """Empty unless the node is a chain of attributes and calls that starts outside the function."""
    match node:
        case ast.Name(name) if not scope.is_local(name):
            return (name,)
        case ast.Name(name) if follows_names:
            match scope.values_of(name):
                case [ast.Call() as made]:
                    return _path(scope, made, follows_names=False)
        case ast.Attribute(owner, attribute) if start := _path(scope, owner, follows_names=follows_names):
            return (*start, attribute)
        case ast.Call(callee) if start := _path(scope, callee, follows_names=follows_names):
            return (*start, RESULT)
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
