"""Reads the cases, and says when a host's answer is not what a case expects."""

import reprlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

DAG_ID = "conformance"
# Generous, because it only bounds the wait for a host that is wrong.
PATIENCE_SECONDS = 30

Spec = dict[str, Any]


class Mismatch(Exception):
    """The host broke the protocol."""


class RawJson(str):
    """Text to send as it is, whether or not it is JSON."""


class ScratchPath(str):
    """A name in the case's scratch folder, to send as an absolute path."""


@dataclass(frozen=True)
class Case:
    name: str
    spec: Spec


class _Loader(yaml.SafeLoader):
    def repeat(self, node: yaml.SequenceNode) -> str:
        text, times = self.construct_sequence(node)
        return str(text) * int(times)

    def raw_json(self, node: yaml.ScalarNode) -> RawJson:
        return RawJson(node.value)

    def scratch_path(self, node: yaml.ScalarNode) -> ScratchPath:
        return ScratchPath(node.value)


_Loader.add_constructor("!repeat", _Loader.repeat)
_Loader.add_constructor("!json", _Loader.raw_json)
_Loader.add_constructor("!path", _Loader.scratch_path)


def load_cases() -> list[Case]:
    return [
        Case(f"{file.stem}: {name}", spec)
        for file in sorted(Path(__file__).with_name("cases").glob("*.yaml"))
        for name, spec in yaml.load(file.read_bytes(), _Loader).items()
    ]


def demand(condition: object, problem: str) -> None:
    if not condition:
        raise Mismatch(problem)


def demand_same(what: str, actual: Any, expected: Any) -> None:
    if not same(actual, expected):
        raise Mismatch(f"{what} is {brief(actual)}, not {brief(expected)}")


def same(actual: Any, expected: Any) -> bool:
    """Equality in which `true` is not 1 and 3.0 is not 3, though 2 will do for 2.0."""
    if isinstance(expected, float):
        return type(actual) in (int, float) and actual == expected
    if type(actual) is not type(expected):
        return False
    if isinstance(expected, dict):
        return actual.keys() == expected.keys() and all(same(actual[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(same, actual, expected))
    return bool(actual == expected)


def brief(value: object) -> str:
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 300
    shortener.maxlist = shortener.maxdict = 30
    return shortener.repr(value)
