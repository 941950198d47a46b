"""Warns of unquoted YAML that is read as its author is unlikely to have meant it."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice

from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import SensitiveNames
from coordinator.model.wording import Suggestion
from coordinator.model.yaml_nodes import Mapping, Node, Scalar, Sequence

_AMBIGUOUS = re.compile(r"(?i)yes|no|on|off|[-+]?(0[0-9_]+|[0-9_]+(:[0-9_.]+)+)")
_MOST_IN_A_VALUE = 10


def ambiguous_scalars(
    node: Node, noun: str, name: str, names: SensitiveNames, is_meant: Callable[[Scalar], bool] = lambda _: False
) -> Iterator[Diagnostic]:
    """For the value of an argument or a param, as `noun` says."""
    for scalar, keys in islice((found for found in _found(node, name) if not is_meant(found[0])), _MOST_IN_A_VALUE):
        if any(map(names.is_sensitive, keys)):
            message = f"YAML does not read the unquoted secret in the {noun} `{name}` as text"
            hint = "put it in quotes"
        else:
            value = json.dumps(scalar.value)
            message = f"YAML reads the unquoted `{scalar.unquoted}` in the {noun} `{name}` as {value}"
            text = f'write "{scalar.unquoted}" for text, or {value}'
            hint = Suggestion.of(text, str(scalar.unquoted), f'"{scalar.unquoted}"')
        yield Diagnostic(Code.AMBIGUOUS_YAML, message, scalar.location, hint)


def _found(node: Node, *keys: str) -> Iterator[tuple[Scalar, tuple[str, ...]]]:
    if isinstance(node, Sequence):
        for item in node.items:
            yield from _found(item, *keys)
    elif isinstance(node, Mapping):
        for key, entry in node.entries.items():
            yield from _found(entry.value, *keys, str(key))
    elif node.unquoted and _AMBIGUOUS.fullmatch(node.unquoted):
        yield node, keys
