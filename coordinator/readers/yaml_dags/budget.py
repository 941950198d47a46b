"""Holds a Dag file to its limits once `extends` and `$f` have repeated its parts."""

from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.limits import Limits
from coordinator.model.yaml_nodes import Mapping, Node, Sequence


class TooLarge(Exception):
    """The whole file is refused, since every later task would fail in the same way."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


class Budget:
    """One for each file. Work is paid for before it is done, so the limits also bound time and memory."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._nodes = 0
        self._characters = 0

    def spend(self, at: Node, nodes: int = 0, characters: int = 0) -> None:
        self._nodes += nodes
        self._characters += characters
        if self._nodes > self.limits.max_yaml_nodes:
            problem = f"more nodes, with templates applied, than {self.limits.cite('max_yaml_nodes')}"
        elif self._characters > self.limits.max_value_bytes:
            problem = f"more text, with templates and `$f` applied, than {self.limits.cite('max_value_bytes')}"
        else:
            return
        raise TooLarge(Diagnostic(Code.LIMIT_EXCEEDED, f"the file has {problem}", at.location))

    def spend_whole(self, node: Node) -> None:
        parts, characters = [node], 0
        for part in parts:
            if isinstance(part, Sequence):
                parts += part.items
            elif isinstance(part, Mapping):
                for entry in part.entries.values():
                    parts += entry.key, entry.value
            elif isinstance(part.value, str):
                characters += len(part.value)
        self.spend(node, len(parts), characters)
