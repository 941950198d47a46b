"""Reads what a template refers to from Jinja's syntax tree. Nothing is compiled or rendered."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum

from jinja2 import nodes

_PULL_PARAMETERS = ("task_ids", "dag_id", "key", "include_prior_dates")
_PULL_WITHIN_THE_RUN = {"task_ids", "key", "map_indexes", "default"}
_NONE = nodes.Const(None)
_SET_BY_JINJA = {"loop", "caller", "varargs", "kwargs", "self", "super"}

Path = tuple[str, ...]
"""Such as `("params", "region")`."""


class Spelling(Enum):
    """A pattern for what comes before a word, which tells the word from others like it in the same tag."""

    NAME = r"""(?<![\w.'"])"""
    MEMBER = r"""(?:\.\s*|\[\s*\\?['"])"""
    TEXT = r"""['"]"""
    FILTER = r"(?:\|\s*|\bfilter\s+)"
    TEST = r"\bis\s+(?:not\s+)?"


@dataclass(frozen=True)
class Word:
    text: str
    line: int
    spelling: Spelling
    is_conditional: bool = False


@dataclass
class References:
    names: list[Word] = field(default_factory=list)
    members: list[tuple[str, Word]] = field(default_factory=list)
    pulls: list[tuple[Word, Word | None]] = field(default_factory=list)
    """Task ids, each with its key."""
    loose_pulls: list[tuple[Word, str | None]] = field(default_factory=list)
    """Those with no task or with `key=None`, each with its key."""
    filters: list[Word] = field(default_factory=list)
    tests: list[Word] = field(default_factory=list)
    files: list[Word] = field(default_factory=list)
    """The templates that it includes or imports."""
    settled: set[Path] = field(default_factory=set)
    """What it sets, or tests for. The whole template counts as one scope, so that doubt gives silence."""


def read_references(tree: nodes.Template) -> References:
    found = References(settled={(name,) for name in _SET_BY_JINJA})
    for node, is_conditional in _walk(tree, False):
        found.settled.update(_settled_by(node))
        _note(found, node, is_conditional)
    return found


def _walk(node: nodes.Node, is_conditional: bool) -> Iterator[tuple[nodes.Node, bool]]:
    yield node, is_conditional
    branches = isinstance(node, nodes.If | nodes.CondExpr | nodes.Or | nodes.Macro)
    for child in node.iter_child_nodes():
        yield from _walk(child, is_conditional or (branches and child is not getattr(node, "test", None)))


def _note(found: References, node: nodes.Node, is_conditional: bool) -> None:
    def word(text: str, spelling: Spelling) -> Word:
        return Word(text, node.lineno, spelling, is_conditional)

    match node:
        case nodes.Name(name=name, ctx="load"):
            found.names.append(word(name, Spelling.NAME))
        case nodes.Getattr() | nodes.Getitem() if len(path := _path(node)) == 2:
            found.members.append((path[0], word(path[1], Spelling.MEMBER)))
        case nodes.Filter(name=name):
            found.filters.append(word(name, Spelling.FILTER))
        case nodes.Test(name=name):
            found.tests.append(word(name, Spelling.TEST))
        case nodes.Call() if _path(node.node) in (("ti", "xcom_pull"), ("task_instance", "xcom_pull")):
            _note_pull(found, node, word("", Spelling.TEXT))
        case nodes.Include(ignore_missing=True):
            pass
        case nodes.Include() | nodes.Import() | nodes.FromImport() | nodes.Extends():
            if (name := _text(node.template)) is not None:  # type: ignore[assignment]
                found.files.append(word(name, Spelling.TEXT))


def _settled_by(node: nodes.Node) -> Iterator[Path]:
    match node:
        case nodes.Name(name=name, ctx="store" | "param") | nodes.Macro(name=name) | nodes.Import(target=name):
            yield (name,)
        case nodes.FromImport(names=names):
            yield from ((name if isinstance(name, str) else name[1],) for name in names)
        case nodes.Test(name="defined" | "undefined") | nodes.Filter(name="default" | "d"):
            yield _path(node.node)
        case nodes.Compare(ops=[nodes.Operand(op="in" | "notin", expr=owner)]) if key := _text(node.expr):
            yield *_path(owner.node if isinstance(owner, nodes.Call) else owner)[:1], key
        case nodes.Call(node=nodes.Getattr(node=owner, attr="get" | "setdefault"), args=[first, *_]):
            yield *_path(owner), _text(first) or ""


def _note_pull(found: References, call: nodes.Call, like: Word) -> None:
    given = dict(zip(_PULL_PARAMETERS, call.args, strict=False)) | {k.key: k.value for k in call.kwargs}
    if given.keys() - _PULL_WITHIN_THE_RUN or call.dyn_args or call.dyn_kwargs:
        return
    like = replace(like, is_conditional=like.is_conditional or "default" in given)
    ids, key = given.get("task_ids", _NONE), _text(given.get("key"))
    if _NONE in (ids, given.get("key")):
        method = replace(like, text="xcom_pull", spelling=Spelling.MEMBER)
        found.loose_pulls.append((method, None if given.get("key") == _NONE else key or ""))
    if isinstance(ids, nodes.List | nodes.Tuple):
        found.pulls += ((replace(like, text=task_id), None) for task_id in map(_text, ids.items) if task_id)
    elif task_id := _text(ids):
        found.pulls.append((replace(like, text=task_id), replace(like, text=key) if key else None))


def _path(node: nodes.Node | None) -> Path:
    """Empty unless the node is a name, or a chain of literal members of one."""
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(attr=member) | nodes.Getitem(arg=nodes.Const(value=str(member))):
            owner = _path(node.node)
            return (*owner, member) if owner else ()
    return ()


def _text(node: nodes.Node | None) -> str | None:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None
