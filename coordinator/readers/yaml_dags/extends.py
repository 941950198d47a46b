"""Applies `extends`: templates from left to right, and then the task's own keys."""

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.yaml_nodes import Entry, Mapping, Node, Scalar, Sequence, is_empty
from coordinator.readers.yaml_dags.budget import Budget
from coordinator.readers.yaml_dags.findings import Findings, wrong
from coordinator.readers.yaml_dags.options import names, text

_MERGED_BY_KEY = ("run", "with")


class Templates:
    def __init__(self, templates: dict[str, Entry], budget: Budget, findings: Findings) -> None:
        self._templates = templates
        self._budget = budget
        self._findings = findings
        self._expanded: dict[str, dict[str, Entry]] = {}
        self._chain: list[str] = []
        for name, entry in templates.items():
            if not isinstance(entry.value, Mapping):
                findings.add(wrong(f"the template `{name}`", "a mapping", entry.value).diagnostic)

    def expand(self, node: Node, what: str) -> dict[str, Entry]:
        """The keys of a task, or of a template, with all that it extends."""
        own = self._findings.entries(node, what)
        if "extends" not in own:
            return own
        value = own.pop("extends").value
        if isinstance(value, Sequence):
            parents = names(value, "`extends`")
        else:
            parents = [] if is_empty(value) and self._chain else [Scalar(text(value, "`extends`"), value.location)]
        self._budget.spend(node, len(parents))
        merged: dict[str, Entry] = {}
        for layer in (*map(self._template, parents), own):
            for key, entry in layer.items():
                merged[key] = self._merge(merged.get(key), entry) if key in _MERGED_BY_KEY else entry
            self._budget.spend(node, len(layer))
        return merged

    def _merge(self, earlier: Entry | None, later: Entry) -> Entry:
        if not isinstance(later.value, Mapping):
            return later
        base = earlier.value.entries if earlier and isinstance(earlier.value, Mapping) else {}
        self._budget.spend(later.value, len(base) + len(later.value.entries))
        return Entry(later.key, Mapping(base | later.value.entries, later.value.location))

    def _template(self, reference: Scalar) -> dict[str, Entry]:
        name = reference.value
        if name not in self._templates:
            hint = self._findings.suggest(name, self._templates)
            raise DiagnosticError(Code.INVALID_DAG, f"there is no template `{name}`", reference.location, hint)
        if name in self._chain:
            loop = " -> ".join([*self._chain[self._chain.index(name) :], name])
            raise DiagnosticError(Code.INVALID_DAG, f"templates extend each other: {loop}", reference.location)
        if len(self._chain) >= self._budget.limits.max_nesting:
            message = f"templates extend each other deeper than {self._budget.limits.cite('max_nesting')}"
            raise DiagnosticError(Code.LIMIT_EXCEEDED, message, reference.location)
        if name not in self._expanded:
            self._chain.append(name)
            try:
                self._expanded[name] = self.expand(self._templates[name].value, f"the template `{name}`")
            finally:
                self._chain.pop()
        return self._expanded[name]
