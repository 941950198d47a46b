"""Reads from a Python file's text how it may take part in registering handlers. Nothing is run.

Names are compared without regard to the module that they belong to, which errs towards importing a file.
"""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from coordinator.model.diagnostics import Claim
from coordinator.readers.bundles.imports import names_in

DECORATOR = "task_handler"
_BY_TEXT = frozenset({"getattr", "vars", "globals", "eval", "exec", "import_module", "__import__", "getmembers"})
"""With these, a file can reach a name that it does not spell."""
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Statement(NamedTuple):
    """One statement at the top of a file."""

    binds: frozenset[str]
    """The names that it defines or changes."""
    uses: frozenset[str]
    """The names on which what it binds depends. A decorator gives back what it is given, and is not among them."""
    passes: frozenset[str]
    """Those of them that it takes as values, and so may hand to anything that it names."""
    runs: frozenset[str]
    """The names that it evaluates when the file is imported."""
    imports: tuple[str, ...]


class Module(NamedTuple):
    statements: list[Statement]
    borrowed: frozenset[str]
    """The names that it may take from other modules."""
    decorators: frozenset[str]
    reaches_by_text: bool
    claims: tuple[Claim, ...] | None
    """All that its own uses of the decorator can register, or None if that may be anything."""


def read_module(tree: ast.Module) -> Module:
    nodes = list(ast.walk(tree))
    aliases = {node.name.rpartition(".")[2] for node in nodes if isinstance(node, ast.alias)}
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    words = _words(nodes)
    decorators = [each for node in nodes if isinstance(node, _Definition) for each in node.decorator_list]
    return Module(
        [_read_statement(statement) for statement in tree.body],
        words if "*" in aliases else frozenset(aliases | attributes),
        _words(node for decorator in decorators for node in ast.walk(decorator)),
        not words.isdisjoint(_BY_TEXT),
        _claims(nodes),
    )


def registering_names(statements: list[Statement], given: Iterable[str]) -> set[str]:
    """The names through which a handler can be registered: the `given` ones, and all that are made of them."""
    names, count = set(given), 0
    while len(names) != count:
        count = len(names)
        for statement in statements:
            if not names.isdisjoint(statement.uses):
                names |= statement.binds
            if not names.isdisjoint(statement.passes):
                names |= statement.uses
    return names


def _read_statement(statement: ast.stmt) -> Statement:
    on_import = list(_evaluated_on_import(statement))
    decorators = [each for node in on_import if isinstance(node, _Definition) for each in node.decorator_list]
    in_decorators = {node for decorator in decorators for node in ast.walk(decorator)}
    nodes = [node for node in ast.walk(statement) if node not in in_decorators]
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    called |= {each for node in nodes if isinstance(node, _Definition) for each in node.decorator_list}
    called |= {node.value for node in nodes if isinstance(node, ast.Attribute)}
    binds = {node.name for node in on_import if isinstance(node, _Definition)}
    binds |= {node.id for node in on_import if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    binds |= {node.asname or node.name.partition(".")[0] for node in on_import if isinstance(node, ast.alias)}
    for node in nodes:
        if isinstance(node, ast.Global):
            binds.update(node.names)
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
            binds |= _words(ast.walk(node))
    if isinstance(statement, ast.Import | ast.ImportFrom):
        # A name that is imported as it is stays the same name.
        renamed = [alias for alias in statement.names if alias.asname]
        new_names = frozenset(alias.asname or "" for alias in renamed)
        return Statement(new_names, _words(renamed), frozenset(), frozenset(), tuple(names_in(statement)))
    values = (node for node in nodes if node not in called and not isinstance(node, ast.alias))
    runs = (node for node in on_import if not isinstance(node, ast.alias))
    return Statement(frozenset(binds), _words(nodes), _words(values), _words(runs), tuple(names_in(statement)))


def _evaluated_on_import(node: ast.AST) -> Iterator[ast.AST]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            waiting += (*node.decorator_list, node.args)
        elif not isinstance(node, ast.Lambda):
            waiting += ast.iter_child_nodes(node)


def _words(nodes: Iterable[ast.AST]) -> frozenset[str]:
    return frozenset(filter(None, map(_word, nodes)))


def _word(node: ast.AST) -> str | None:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word):
            return word
        case ast.alias(name):
            return name.rpartition(".")[2]
    return None


def _claims(nodes: list[ast.AST]) -> tuple[Claim, ...] | None:
    """Only a call of the decorator, or its use on a definition, says anything about the ids."""
    mentions = {node for node in nodes if _word(node) == DECORATOR}
    if not mentions:
        return None
    definitions = [node for node in nodes if isinstance(node, _Definition)]
    decorated: dict[ast.AST, str] = {each: node.name for node in definitions for each in node.decorator_list}
    claims = [Claim(None, decorated[node]) for node in mentions & decorated.keys()]
    mentions -= {*decorated, *(node for node in mentions if isinstance(node, ast.alias) and not node.asname)}
    for call in (node for node in nodes if isinstance(node, ast.Call) and node.func in mentions):
        if any(isinstance(each, ast.Starred) for each in call.args) or not all(each.arg for each in call.keywords):
            return None
        mentions.remove(call.func)
        given = dict(zip(("dag_id", "task_id"), call.args, strict=False)) | {
            k.arg or "": k.value for k in call.keywords
        }
        name = given.get("task_id") or given.get("name")
        claims.append(Claim(_text(given.get("dag_id")), _text(name) if name else decorated.get(call)))
    return None if mentions else tuple(claims)


def _text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
