"""Turns YAML text into located nodes, within limits.

PyYAML parses the text and types the scalars, so values are the ones that Airflow gets. The tree is
built here, from events, because PyYAML's own composer recurses in C and cannot stop at a limit.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import yaml

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.model.wording import clipped
from coordinator.model.yaml_nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty, kind_of

_TAG = "tag:yaml.org,2002:"
_MERGE = object()
_ANCHORABLE = (yaml.ScalarEvent, yaml.CollectionStartEvent)
_LONGEST_TYPED_SCALAR = 3500
"""A longer hexadecimal number has more digits than Python will print."""
_LONGEST_READ_TWICE = 1 << 18


def read_documents(text: str, file: str, limits: Limits) -> list[Node]:
    """Every document in `text` that is not empty."""
    composer = _Composer(file, limits)
    try:
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            composer.take(event)
    except yaml.MarkedYAMLError as error:
        # libyaml reads ahead, and so meets its own, larger limit first.
        if "nesting depth" in str(error.problem) and error.problem_mark:
            message = f"the file is nested deeper than {limits.cite('max_nesting')}"
            raise DiagnosticError(Code.LIMIT_EXCEEDED, message, Location(file, error.problem_mark.line + 1)) from None
        raise _syntax_error(error, text, file) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise DiagnosticError(Code.INVALID_YAML, f"invalid YAML: {error.reason}", Location(file, line)) from None
    return [node for node in composer.documents if not is_empty(node)]


def airflow_objection(text: str, file: str) -> Diagnostic | None:
    """Airflow uses PyYAML's slow parser, which also refuses a tab between values and a `?` within brackets."""
    if len(text) > _LONGEST_READ_TWICE or not any(
        "\t" in line or ("?" in line and ("[" in line or "{" in line)) for line in text.split("\n")
    ):
        return None
    try:
        deque(yaml.parse(text, Loader=yaml.SafeLoader), maxlen=0)
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        hint = "use spaces, not a tab" if text[mark.index : mark.index + 1] == "\t" else "quote the value"
        message = f"Airflow's own importer will refuse this file: {error.problem}"
        return Diagnostic(Code.AMBIGUOUS_YAML, message, Location(file, mark.line + 1, mark.column + 1, 1), hint)
    return None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, file: str) -> DiagnosticError:
    lines = text.rstrip("\n").split("\n")
    mark = error.problem_mark
    # A key without its colon is only noticed on a later line.
    if mark is None or mark.line >= len(lines) or "simple key" in str(error.context):
        mark = error.context_mark or mark
    line = min(mark.line, len(lines) - 1) if mark else 0
    message = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    hint = None
    if "\t" in lines[line]:
        hint = "this line has a tab, and YAML is indented with spaces"
    elif lines[line].startswith("```"):
        hint = "remove the Markdown fence"
    elif "\xa0" in lines[line]:
        hint = "this line has a no-break space (U+00A0), which YAML does not count as a space"
    location = Location(file, line + 1, mark.column + 1 if mark else None, 1)
    return DiagnosticError(Code.INVALID_YAML, message, location, hint)


@dataclass(slots=True)
class _Extent:
    """The size of a node once its aliases are expanded."""

    nodes: int = 0
    characters: int = 0
    height: int = 0


@dataclass(slots=True)
class _Collection:
    """A list or a mapping whose end has not been read yet."""

    start: yaml.CollectionStartEvent
    nodes_before: int
    characters_before: int
    height: int = 1
    children: list[Node] = field(default_factory=list)


class _Composer:
    def __init__(self, file: str, limits: Limits) -> None:
        self.documents: list[Node] = []
        self._file = file
        self._limits = limits
        self._open: list[_Collection] = []
        self._anchors: dict[str, tuple[Node, _Extent] | None] = {}
        self._total = _Extent()
        self._resolver = yaml.resolver.Resolver()
        self._constructor = yaml.constructor.SafeConstructor()

    def take(self, event: yaml.Event) -> None:
        if isinstance(event, _ANCHORABLE) and event.anchor in self._anchors:
            raise self._invalid(f"the anchor `&{event.anchor}` is defined twice", event)
        if isinstance(event, yaml.ScalarEvent):
            extent = _Extent(1, len(event.value))
            self._count(extent, event)
            self._add(self._scalar(event), extent, event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._begin(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._end(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            self._alias(event)
        elif isinstance(event, yaml.DocumentStartEvent):
            self._anchors.clear()

    def _begin(self, event: yaml.CollectionStartEvent) -> None:
        if event.tag not in (None, "!", _TAG + ("seq" if isinstance(event, yaml.SequenceStartEvent) else "map")):
            raise self._invalid(f"the tag `{event.tag}` is not supported here", event)
        collection = _Collection(event, self._total.nodes, self._total.characters)
        self._count(_Extent(1, 0, 1), event)
        self._open.append(collection)
        if event.anchor:
            self._anchors[event.anchor] = None

    def _end(self, collection: _Collection) -> None:
        location = self._locate(collection.start)
        node: Node
        if isinstance(collection.start, yaml.SequenceStartEvent):
            node = Sequence(tuple(collection.children), location)
        else:
            node = Mapping(_entries(collection.children), location)
        extent = _Extent(
            self._total.nodes - collection.nodes_before,
            self._total.characters - collection.characters_before,
            collection.height,
        )
        self._add(node, extent, collection.start.anchor)

    def _alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self._anchors:
            raise self._invalid(f"the alias `*{event.anchor}` has no anchor before it", event)
        target = self._anchors[event.anchor]
        if target is None:
            raise self._invalid(f"the alias `*{event.anchor}` refers to itself", event)
        self._count(target[1], event)
        self._add(*target, anchor=None)

    def _add(self, node: Node, extent: _Extent, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = node, extent
        parent = self._open[-1] if self._open else None
        is_key = parent and isinstance(parent.start, yaml.MappingStartEvent) and len(parent.children) % 2 == 0
        if isinstance(node, Scalar) and node.value is _MERGE and not is_key:
            raise DiagnosticError(Code.INVALID_YAML, "`<<` is only valid as a key", node.location, "quote it")
        if parent is None:
            self.documents.append(node)
            return
        parent.children.append(node)
        parent.height = max(parent.height, extent.height + 1)

    def _count(self, extent: _Extent, event: yaml.Event) -> None:
        self._total.nodes += extent.nodes
        self._total.characters += extent.characters
        if len(self._open) + extent.height > self._limits.max_nesting:
            problem = f"is nested deeper than {self._limits.cite('max_nesting')}"
        elif self._total.nodes > self._limits.max_yaml_nodes:
            problem = f"has more nodes, with aliases expanded, than {self._limits.cite('max_yaml_nodes')}"
        elif self._total.characters > self._limits.max_value_bytes:
            problem = f"has more text, with aliases expanded, than {self._limits.cite('max_value_bytes')}"
        else:
            return
        raise DiagnosticError(Code.LIMIT_EXCEEDED, f"the file {problem}", self._locate(event))

    def _scalar(self, event: yaml.ScalarEvent) -> Scalar:
        guessed = event.tag in (None, "!")
        tag: Any = self._resolver.resolve(yaml.ScalarNode, event.value, event.implicit) if guessed else event.tag  # type: ignore[no-untyped-call]
        location = self._locate(event)
        if tag == _TAG + "str":
            return Scalar(event.value, location)
        if tag == _TAG + "merge":
            return Scalar(_MERGE, location)
        try:
            # Long base-60 numbers take quadratic time.
            if len(event.value) > _LONGEST_TYPED_SCALAR:
                raise ValueError
            value = self._constructor.construct_document(yaml.ScalarNode(tag, event.value))
        except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError):
            message = f"`{clipped(event.value)}` cannot be read as `{tag.removeprefix(_TAG)}`"
            raise DiagnosticError(Code.INVALID_YAML, message, location, "quote it if it is text") from None
        return Scalar(value, location, event.value if guessed else None)

    def _locate(self, event: Any) -> Location:
        start, end = event.start_mark, event.end_mark
        width = end.column - start.column if end.line == start.line else 1
        return Location(self._file, start.line + 1, start.column + 1, max(width, 1))

    def _invalid(self, message: str, event: yaml.Event) -> DiagnosticError:
        return DiagnosticError(Code.INVALID_YAML, message, self._locate(event))


def _entries(children: list[Node]) -> dict[Any, Entry]:
    merged: dict[Any, Entry] = {}
    own: dict[Any, Entry] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Scalar):
            hint = "text that starts with `{{` needs quotes"
            raise DiagnosticError(Code.INVALID_YAML, f"a key cannot be {kind_of(key)}", key.location, hint)
        if key.value is _MERGE:
            for source in reversed(value.items) if isinstance(value, Sequence) else (value,):
                if not isinstance(source, Mapping):
                    message = f"`<<` merges mappings, not {kind_of(source)}"
                    raise DiagnosticError(Code.INVALID_YAML, message, source.location)
                merged |= source.entries
        elif key.value in own:
            message = f"duplicate key `{key.unquoted or key.value}`"
            hint = f"it is first set on line {own[key.value].key.location.line}"
            raise DiagnosticError(Code.INVALID_YAML, message, key.location, hint)
        else:
            own[key.value] = Entry(key, value)
    return merged | own if merged else own
