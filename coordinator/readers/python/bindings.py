"""Reads which names a module may give a value to, on any machine and at any time."""

import ast
from collections import Counter
from itertools import accumulate

from coordinator.readers.python.scope import FunctionNode

_SETS_GLOBALS = {"globals", "exec", "builtins", "__builtins__", "modules"}
_SETS_ATTRIBUTES = {"setattr", "__setattr__", "__dict__", "vars"}


class Bindings:
    def __init__(self, tree: ast.Module) -> None:
        self.names: Counter[str] = Counter()
        """In how many places each global name is bound. `*` stands for an import of all that a module has."""
        self.unsettled: set[str] = set()
        """Those that may stand for something else on another machine, or once a function has run."""
        self.members: set[str] = set()
        """The names that are bound or declared in its classes."""
        self.attributes: set[str] = set()
        """Those that it sets on anything."""
        self.quoted: set[str] = set()
        """The texts that it gives to functions such as `hasattr`."""
        self._used_by_functions: set[str] = set()
        self._read(tree)
        simple = (node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign))
        parts = (part for node in simple for part in ast.iter_child_nodes(node))
        always = Counter(map(_bound_by, (*tree.body, *parts)))
        self.unsettled |= {name for name, count in self.names.items() if count > max(always[name], 1)}
        imports = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
        self.imported = {package for name in imports for package in accumulate(name.split("."), "{}.{}".format)}
        """The modules that it always imports with `import a.b`, and their packages."""
        self.may_import_more = self.names["*"] > always["*"]
        """True if it imports all of a module only under a condition."""
        self.may_set_any_name = not self._used_by_functions.isdisjoint(_SETS_GLOBALS)
        """True if one of its functions may set a global name that it does not write out."""
        self.may_set_any_attribute = "__class__" in self.attributes or bool(self._used_by_functions & _SETS_ATTRIBUTES)

    def _read(self, tree: ast.Module) -> None:
        waiting: list[tuple[ast.AST, ast.AST]] = [(tree, tree)]
        while waiting:
            node, scope = waiting.pop()
            if name := _bound_by(node):
                if scope is tree:
                    self.names[name] += 1
                elif isinstance(scope, ast.ClassDef):
                    self.members.add(name)
            match node:
                case ast.Global(names):
                    self.names.update(names)
                    self.unsettled.update(names)
                case ast.Attribute(_, name, ast.Store()):
                    self.attributes.add(name)
                case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(str(name)), *_]):
                    self.quoted.add(name)
                case ast.Name(name) | ast.Attribute(_, name) if isinstance(scope, FunctionNode):
                    self._used_by_functions.add(name)
            inner = node if isinstance(node, FunctionNode | ast.ClassDef) else scope
            waiting += ((child, inner) for child in ast.iter_child_nodes(node))


def _bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()):
            return name
        case ast.alias(name, alias):
            return alias or name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.MatchAs():
            return node.name
    return None
