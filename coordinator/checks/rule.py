"""What a rule is, and how the rules are found."""

import functools
import importlib
from collections.abc import Callable, Iterable

import msgspec

from coordinator.checks.view import DagView
from coordinator.model.dag import Dag, Task
from coordinator.model.diagnostics import Code, Location, Related
from coordinator.readers.rule_files import rule_modules


class Finding(msgspec.Struct, frozen=True):
    """One mistake that a rule has found. With the rule's code and the Dag's id, it becomes a `Diagnostic`."""

    message: str
    location: Location
    hint: str | None = None
    """One from `did_you_mean` also gives a fix."""
    task_id: str | None = None
    related: tuple[Related, ...] = ()
    notes: tuple[str, ...] = ()
    always_fails: bool = False
    """True if the code cannot work as it stands, whatever a run is given. Only then may `check --fix` edit it."""


class Rule(msgspec.Struct, frozen=True):
    code: Code
    section: str
    explanation: str
    check: Callable[[DagView], Iterable[Finding]]
    is_between_dags: bool


@functools.cache
def all_rules() -> tuple[Rule, ...]:
    rules = []
    for code, name in rule_modules().items():
        module, folder = importlib.import_module(name), importlib.import_module(name.rpartition(".")[0])
        is_between_dags = folder.__name__.endswith(".between_dags")
        rules.append(Rule(code, folder.__doc__ or "", module.__doc__ or "", module.check, is_between_dags))
    return tuple(rules)


def declared_at(role: str, other: Task | Dag) -> tuple[Related, ...]:
    """The `related` of a finding that concerns one more task or Dag, such as its "producer"."""
    return (Related(role, other.location, other.task_id if isinstance(other, Task) else None),)
