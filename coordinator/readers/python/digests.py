"""Digests of Python code, which change when what the code does may have changed.

A digest covers a function or a class and all that it names in the project's own modules. It leaves out comments,
docstrings, layout, annotations, the names of local variables and helpers, and which file each part is in.
"""

import ast
import builtins
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.readers.python.scope import imported_paths
from coordinator.readers.python.source import PythonSources

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CHANGING = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "discard", "sort"}
"""The methods by which a later statement fills a list, a set or a dict."""
_OURS = ("coordinator", "handler_sdk")
"""Libraries, even where they are installed for editing."""
_LEFT_OUT = {"annotation", "returns", "type_comment", "kind", "ctx"}
_DECLARING = {"task", "task_handler", "setup", "teardown", "asset"}
"""What these decorators are given is known from the task that they make."""


@dataclass(frozen=True)
class Code:
    """A statement or a lambda of the project's."""

    file: str
    node: ast.AST


@dataclass
class _Shape:
    tokens: list[str] = field(default_factory=list)
    uses: list[Code] = field(default_factory=list)
    local_names: dict[str, str] = field(default_factory=dict)
    """What stands for each."""
    imports: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Those that it makes itself."""
    globals: list[tuple[str, str]] = field(default_factory=list)
    """Those that it names, each with the file that has it."""
    files: set[str] = field(default_factory=set)
    """Those in which its names were looked up."""

    @functools.cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(ascii(self.tokens).encode()).digest()


class CodeDigests:
    """`roots` are the folders in which the project's modules are looked for. What cannot be read gives "".

    `on_file` is told of each file that a result depends on, even if that was read for an earlier one.
    """

    def __init__(
        self, sources: PythonSources, roots: Sequence[str | Path], on_file: Callable[[str], object] = lambda _: None
    ) -> None:
        self.definitions: dict[str, set[str]] = {}
        """By name, a digest of each part that a digest has covered, without the parts that this uses in turn."""
        self._on_file = on_file
        self._sources = sources
        self._roots = [Path(root) for root in roots]
        self._bindings: dict[str, dict[str, list[ast.stmt]]] = {}
        self._modules: dict[tuple[str, ...], str | None] = {}
        self._shapes: dict[Code, _Shape] = {}

    def function_at(self, file: str, line: int) -> list[Code]:
        """`line` is that of the `def` or of a decorator."""
        return [Code(file, node) for node in self._sources.functions_at(file, line)]

    def class_named(self, file: str, name: str) -> list[Code]:
        nodes = self._top_level(file).get(name) or ast.walk(self._sources.tree(file))
        return [Code(file, node) for node in nodes if isinstance(node, ast.ClassDef) and node.name == name]

    def computed_globals(self, starts: list[Code]) -> list[tuple[str, str]]:
        """The file and name of each global that the code or its helpers use, and whose value the digest may miss."""
        shapes = self._reach(starts, through=_DEFINITIONS).values()
        used = dict.fromkeys(each for shape in shapes for each in shape.globals)
        return [(file, name) for file, name in used if not self._is_written_out(file, name)]

    def reached_from(self, file: str, node: ast.AST) -> list[tuple[str, ast.AST]]:
        """The node, and each statement that gives a value to something that it names, with their files."""
        return [(code.file, code.node) for code in self._reach([Code(file, node)])]

    def digest(self, starts: list[Code]) -> str:
        shapes = self._reach(starts)
        order = {code: number for number, code in enumerate(shapes)}
        for code, shape in shapes.items():
            for name, _ in _bindings([code.node]) if isinstance(code.node, ast.stmt) else ():
                self.definitions.setdefault(name, set()).add(shape.digest.hex()[:8])
        parts = [(shape.digest, [order[used] for used in shape.uses]) for shape in shapes.values()]
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12] if starts else ""

    def _is_written_out(self, file: str, name: str) -> bool:
        """True if it is defined once, as a function or a class or from nothing but literals."""
        match self._top_level(file).get(name):
            case [statement] if isinstance(statement, _DEFINITIONS):
                return True
            case [statement]:
                parts = (part for code in self._reach([Code(file, statement)]) for part in ast.walk(code.node))
                return not any(isinstance(part, ast.Call | ast.Subscript) for part in parts)
        return False

    def _reach(self, starts: list[Code], through: tuple[type, ...] = (ast.AST,)) -> dict[Code, _Shape]:
        shapes = {code: self._cached_shape(code) for code in starts}
        pending = list(shapes.values())
        for shape in pending:
            for used in shape.uses:
                if used not in shapes and isinstance(used.node, through):
                    shapes[used] = self._cached_shape(used)
                    pending.append(shapes[used])
        for file in {file for shape in pending for file in shape.files}:
            self._on_file(file)
        return shapes

    def _cached_shape(self, code: Code) -> _Shape:
        if code not in self._shapes:
            self._shapes[code] = self._shape(code)
        return self._shapes[code]

    def _shape(self, code: Code) -> _Shape:
        shape, nodes = _Shape(files={code.file}), list(ast.walk(code.node))
        stored = (node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        if not isinstance(code.node, ast.ClassDef):
            shape.local_names = {name: f"local {number}" for number, name in enumerate(dict.fromkeys(stored))}
        shape.local_names |= {node.arg: node.arg for node in nodes if isinstance(node, ast.arg)}
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                shape.imports |= imported_paths(node)
        try:
            self._add(code.node, shape, code)
        except RecursionError:
            shape.tokens = [self._sources.text(code.file)]
        return shape

    def _add(self, node: object, shape: _Shape, code: Code) -> None:
        if isinstance(node, list):
            for item in node:
                self._add(item, shape, code)
            shape.tokens.append("]")
        elif isinstance(node, ast.Constant):
            shape.tokens.append(repr(node.value))
        elif path := _path(node):
            self._add_name(path, shape, code.file)
        elif not isinstance(node, ast.AST):
            shape.tokens.append(repr(node))
        elif isinstance(node, ast.AnnAssign) and not isinstance(code.node, ast.ClassDef):
            self._add(ast.Assign([node.target], node.value) if node.value else ast.Pass(), shape, code)
        elif not _does_nothing(node):
            shape.tokens.append(type(node).__name__)
            for name, part in ast.iter_fields(node):
                if name == "decorator_list":
                    self._add([each for each in part if not _declares(each)], shape, code)
                elif isinstance(node, ast.AnnAssign) or not (
                    name in _LEFT_OUT or (name == "name" and node is code.node)
                ):
                    self._add(part, shape, code)

    def _add_name(self, path: tuple[str, ...], shape: _Shape, file: str) -> None:
        if path[0] in shape.local_names:
            shape.tokens += (shape.local_names[path[0]], *path[1:])
        elif path[0] in shape.imports:
            self._add_import((*shape.imports[path[0]], *path[1:]), shape, file, set())
        else:
            self._add_global(path, shape, file, set())

    def _add_global(self, path: tuple[str, ...], shape: _Shape, file: str, seen: set[object]) -> None:
        bindings = self._top_level(file)
        shape.files.add(file)
        statements = bindings.get(path[0]) or bindings.get("*", [])
        is_imported = any(isinstance(each, ast.Import | ast.ImportFrom) for each in bindings.get(path[0], ()))
        if not is_imported and not path[0].startswith("__") and (statements or not hasattr(builtins, path[0])):
            shape.globals.append((file, path[0]))
        if not statements or (file, path) in seen:
            shape.tokens += path
            return
        seen.add((file, path))
        for statement in statements:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                imported = imported_paths(statement)
                whole = (*imported[path[0]], *path[1:]) if path[0] in imported else (*imported["*"][:-1], *path)
                self._add_import(whole, shape, file, seen)
            elif isinstance(value := getattr(statement, "value", None), ast.Constant):
                shape.tokens += (repr(value.value), *path[1:])
            else:
                shape.tokens += ("use", *path[1:])
                shape.uses.append(Code(file, statement))

    def _add_import(self, path: tuple[str, ...], shape: _Shape, file: str, seen: set[object]) -> None:
        """A library's name counts by the library and its last part, since such names move between modules."""
        for length in range(len(path) - 1, 0, -1):
            if module := self._module(path[:length], file):
                self._add_global(path[length:], shape, module, seen)
                return
        shape.tokens += (path[0], path[-1])

    def _module(self, path: tuple[str, ...], importer: str) -> str | None:
        """A relative path starts with an empty part for each of its dots."""
        if path[0] in _OURS:
            return None
        dots = path.count("")
        key = (importer, *path) if dots else path
        if key not in self._modules:
            roots = Path(importer).parents[dots - 1 : dots] if dots else self._roots
            stems = (root.joinpath(*path[dots:]) for root in roots)
            files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
            self._modules[key] = next((str(file) for file in files if file.is_file()), None)
        return self._modules[key]

    def _top_level(self, file: str) -> dict[str, list[ast.stmt]]:
        """The statements that give each of a module's names a value."""
        if file not in self._bindings:
            found = self._bindings[file] = {}
            for name, statement in _bindings(self._sources.tree(file).body):
                found.setdefault(name, []).append(statement)
        return self._bindings[file]


def _bindings(statements: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    for statement in statements:
        if isinstance(statement, _DEFINITIONS):
            yield statement.name, statement
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            yield from ((name, statement) for name in imported_paths(statement))
        elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            names = (node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
            yield from ((name, statement) for name in names)
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            if len(path := _path(statement.value.func)) == 2 and path[1] in _CHANGING:
                yield path[0], statement
        else:
            for block in (statement, *getattr(statement, "handlers", ())):
                for part in ("body", "orelse", "finalbody"):
                    yield from _bindings(getattr(block, part, []))


def _path(node: object) -> tuple[str, ...]:
    """Empty unless the node is a name, or a chain of attributes of one."""
    if isinstance(node, ast.Attribute):
        return (*owner, node.attr) if (owner := _path(node.value)) else ()
    return (node.id,) if isinstance(node, ast.Name) else ()


def _does_nothing(node: ast.AST) -> bool:
    """An import counts where its name is used."""
    is_comment = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_comment or isinstance(node, ast.Pass | ast.Import | ast.ImportFrom)


def _declares(decorator: ast.expr) -> bool:
    return not _DECLARING.isdisjoint(_path(decorator.func if isinstance(decorator, ast.Call) else decorator))
