"""Applies `extends`: templates from left to right, and then the task's own keys."""

from coordinator.dags.faults import Faults
from coordinator.dags.options import names, text
from coordinator.diagnostics import Code, DiagnosticError, did_you_mean
from coordinator.limits import Limits
from coordinator.nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty

_MERGED_BY_KEY = ("run", "with")


class Templates:
    def __init__(self, templates: dict[str, Entry], limits: Limits, faults: Faults) -> None:
        self._templates = templates
        self._limits = limits
        self._faults = faults
        self._expanded: dict[str, dict[str, Entry]] = {}
        self._chain: list[str] = []
        self._copied = 0

    def expand(self, node: Node, what: str) -> dict[str, Entry]:
        """The keys of a task, or of a template, with all that it extends."""
        own = self._faults.entries(node, what)
        if "extends" not in own:
            return own
        value = own.pop("extends").value
        if isinstance(value, Sequence):
            parents = names(value, "`extends`")
        else:
            parents = [] if is_empty(value) else [Scalar(text(value, "`extends`"), value.location)]
        merged: dict[str, Entry] = {}
        for layer in (*map(self._template, parents), own):
            for key, entry in layer.items():
                merged[key] = self._merge(merged.get(key), entry) if key in _MERGED_BY_KEY else entry
            self._count(len(layer), node)
        return merged

    def _merge(self, earlier: Entry | None, later: Entry) -> Entry:
        if not isinstance(later.value, Mapping):
            return later
        base = earlier.value.entries if earlier and isinstance(earlier.value, Mapping) else {}
        self._count(len(base) + len(later.value.entries), later.value)
        return Entry(later.key, Mapping(base | later.value.entries, later.value.location))

    def _template(self, reference: Scalar) -> dict[str, Entry]:
        name = reference.value
        if name not in self._templates:
            hint = did_you_mean(name, self._templates)
            raise DiagnosticError(Code.INVALID_DAG, f"there is no template `{name}`", reference.location, hint)
        if name in self._chain:
            loop = " -> ".join([*self._chain[self._chain.index(name) :], name])
            raise DiagnosticError(Code.INVALID_DAG, f"templates extend each other: {loop}", reference.location)
        if len(self._chain) >= self._limits.max_nesting:
            message = f"templates extend each other deeper than {self._limits.cite('max_nesting')}"
            raise DiagnosticError(Code.LIMIT_EXCEEDED, message, reference.location)
        if name not in self._expanded:
            self._chain.append(name)
            try:
                self._expanded[name] = self.expand(self._templates[name].value, f"the template `{name}`")
            finally:
                self._chain.pop()
        return self._expanded[name]

    def _count(self, entries: int, node: Node) -> None:
        self._copied += entries
        if self._copied > self._limits.max_yaml_nodes:
            raise TooLarge(node)


class TooLarge(Exception):
    """The whole file is refused, since every later task would fail in the same way."""

    def __init__(self, node: Node) -> None:
        self.location = node.location
