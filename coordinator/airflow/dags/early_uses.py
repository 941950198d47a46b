"""Finds where Python code works on a template's text as if that were its value."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from coordinator.airflow.compat import inspection
from coordinator.airflow.dags.functions import sources
from coordinator.model.diagnostics import Location
from coordinator.model.facts import Mention

_ONE_TAG = rf"""\{{\{{\s*(?:{"|".join(inspection.KNOWN_CONTEXT_KEYS)})\b[^{{}}\n]*\}}\}}"""
_IS_ONE_TAG = re.compile(_ONE_TAG)
_MAY_BE_USED = re.compile(rf"""["']{_ONE_TAG}["'](?:\s*(?:[.\[]|[=!]=)|[ \t]*(?:#.*)?$)""", re.MULTILINE)
_SEARCHING = {"split", "rsplit", "partition", "rpartition", "replace", "startswith", "endswith", "removeprefix"}
_CONVERTING = {"lower", "casefold", "zfill", "isdigit", "splitlines"}


def early_uses(file: str) -> Iterator[Mention]:
    """Each is named by what is done. Only a text that is one whole tag counts, since then nothing else can be meant."""
    if not _MAY_BE_USED.search(sources.text(file)):
        return
    nodes = list(ast.walk(sources.tree(file)))
    stores = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    stores.update(node.arg for node in nodes if isinstance(node, ast.arg))
    assigned = ((node.targets[0], node.value) for node in nodes if isinstance(node, ast.Assign))
    constants = {name.id: value for name, value in assigned if isinstance(name, ast.Name) and stores[name.id] == 1}

    def tag(node: ast.expr) -> str | None:
        node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
        text = node.value if isinstance(node, ast.Constant) else None
        return text if isinstance(text, str) and _IS_ONE_TAG.fullmatch(text) else None

    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(owner, method), [ast.Constant(str(sought)), *_]) if method in _SEARCHING:
                what = f"`.{method}()`" if (text := tag(owner)) and sought not in text else None
            case ast.Call(ast.Attribute(owner, method)) if method in _CONVERTING:
                what = f"`.{method}()`" if tag(owner) else None
            case ast.Subscript(owner, ast.Slice(lower, upper)):
                # `[2:-2]` takes the braces off, to use the expression in another template.
                what = "a slice" if tag(owner) and not (lower and isinstance(upper, ast.UnaryOp)) else None
            case ast.Compare(owner, [ast.Eq() | ast.NotEq()], [ast.Constant(other)]):
                what = "a comparison" if tag(owner) and "{{" not in str(other) else None
            case _:
                continue
        if what:
            yield Mention(what, Location(file, owner.lineno, owner.col_offset + 1))
