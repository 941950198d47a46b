"""The local names of one function, and which of them hold the context or a part of it."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from coordinator.model.diagnostics import Location
from coordinator.model.facts import Mention

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Role(Enum):
    CONTEXT = auto()
    PARAMS = auto()
    INSTANCE = auto()


_ROLES = {"params": Role.PARAMS, "ti": Role.INSTANCE, "task_instance": Role.INSTANCE}
"""By the key of the context, which is also the name of a parameter that Airflow fills."""


class Scope:
    def __init__(self, function: FunctionNode, file: str, lines: list[str], *, is_hook: bool = False) -> None:
        self.function = function
        self.statements: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else [*function.body]
        self.nodes, self.parents = _walk(self.statements)
        """Every node of the body, nested functions included."""
        arguments = function.args
        self.parameters = {a.arg for a in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)}
        self.uses: dict[str, list[ast.Name]] = defaultdict(list)
        self._file = file
        self._lines = lines
        self._assigned: dict[str, list[ast.expr | None]] = defaultdict(list)
        """None stands for a value that cannot be seen, such as a loop's item."""
        self._bound_otherwise = {a.arg for a in (arguments.vararg, arguments.kwarg) if a} | self.parameters
        for node in self.nodes:
            self._note(node)
        self._roles = {name: _ROLES[name] for name in self.parameters & _ROLES.keys() if self.is_unchanged(name)}
        if arguments.kwarg and self.is_unchanged(arguments.kwarg.arg):
            self._roles[arguments.kwarg.arg] = Role.CONTEXT
        if is_hook:
            first = [argument.arg for argument in arguments.args if argument.arg != "self"][:1]
            self._roles = dict.fromkeys(filter(self.is_unchanged, first), Role.CONTEXT)
        self._follow_assignments()

    def is_unchanged(self, name: str) -> bool:
        return name not in self._assigned

    def is_local(self, name: str) -> bool:
        """True if the function binds it, other than by an import."""
        return name in self._assigned or name in self._bound_otherwise

    def values_of(self, name: str) -> list[ast.expr] | None:
        """All that a local name is ever assigned, or None if that is not known."""
        values = self._assigned.get(name)
        if not values or None in values or name in self._bound_otherwise:
            return None
        return [value for value in values if value]

    def defaults(self) -> list[tuple[ast.arg, ast.expr]]:
        """The parameters that can be given by name and have a default, each with it."""
        arguments = self.function.args
        positional = zip(reversed(arguments.args), reversed(arguments.defaults), strict=False)
        pairs = (*positional, *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
        return [(parameter, default) for parameter, default in pairs if default]

    def role_of(self, node: ast.AST) -> Role | None:
        match node:
            case ast.Name(name):
                return self._roles.get(name)
            case ast.Call(ast.Name("get_current_context") | ast.Attribute(attr="get_current_context")):
                return Role.CONTEXT
            case ast.Subscript(owner, ast.Constant(str(key))) | ast.Call(
                ast.Attribute(owner, "get"), [ast.Constant(str(key)), *_]
            ) if self.role_of(owner) is Role.CONTEXT:
                return _ROLES.get(key)
        return None

    def ancestry(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node that encloses `node`, with its child on the way down."""
        while parent := self.parents.get(node):
            yield parent, node
            node = parent

    def mention(self, name: str, node: ast.expr | ast.arg, *, is_conditional: bool = False) -> Mention:
        """Placed at the name itself, within any quotes."""
        # Python counts columns in bytes.
        line = self._lines[node.lineno - 1].encode()
        start = len(line[: node.col_offset].decode())
        written = line[node.col_offset : node.end_col_offset if node.end_lineno == node.lineno else None].decode()
        if name and name in written:
            location = Location(self._file, node.lineno, start + written.index(name) + 1, len(name))
        else:
            location = Location(self._file, node.lineno, start + 1, len(written))
        return Mention(name, location, is_conditional)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load()):
                self.uses[name].append(node)
            case ast.Name(name):
                parent = self.parents[node]
                is_plain = isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr)
                self._assigned[name].append(parent.value if is_plain else None)  # type: ignore[attr-defined]
            case ast.arg(name) | ast.MatchAs(name=str(name)) | ast.ExceptHandler(name=str(name)):
                self._assigned[name].append(None)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                self._bound_otherwise.add(name)
            case ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)):
                self._bound_otherwise.add(name)
            case ast.Global(names) | ast.Nonlocal(names):
                for name in names:
                    self._assigned[name].append(None)

    def _follow_assignments(self) -> None:
        """Twice, since `params` may come from a name that holds the context."""
        for name in [*self._assigned, *self._assigned]:
            roles = {self.role_of(value) for value in self.values_of(name) or ()}
            if len(roles) == 1 and (role := roles.pop()):
                self._roles[name] = role


def _walk(statements: list[ast.AST]) -> tuple[list[ast.AST], dict[ast.AST, ast.AST]]:
    """The nodes, and the parent of each."""
    nodes, parents = list(statements), {}
    for node in nodes:
        if not isinstance(node, ast.Name | ast.Constant):
            for child in ast.iter_child_nodes(node):
                parents[child] = node
                nodes.append(child)
    return nodes, parents


def imported_paths(statement: ast.Import | ast.ImportFrom) -> dict[str, tuple[str, ...]]:
    """The path of each name that an import binds. A relative one starts with an empty part for each of its dots."""
    if isinstance(statement, ast.ImportFrom):
        module = (*[""] * statement.level, *(statement.module.split(".") if statement.module else ()))
        return {alias.asname or alias.name: (*module, alias.name) for alias in statement.names}
    paths = ((alias.asname, tuple(alias.name.split("."))) for alias in statement.names)
    return {name or path[0]: path if name else path[:1] for name, path in paths}
