"""Reads `handler-host.yaml`, which says how to build and start the host for a folder."""

import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.model.wording import did_you_mean, listed
from coordinator.model.yaml_nodes import Mapping, Node, Scalar, Sequence, kind_of
from coordinator.readers.files import absolute, read_text
from coordinator.readers.requirements import Requirements, read_requirements
from coordinator.readers.yaml import read_documents

ISOLATIONS = ("fork", "spawn", "shared")
_KEYS = ("command", "build", "sources", "env", "pass_env", "isolation", "python", "requirements", "memory_limit")
_SIZE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([KMGT])(i?)B?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Manifest:
    """One `handler-host.yaml`. A host with no `command` is a Python host."""

    path: Path
    command: tuple[str, ...] = ()
    build: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    """With the files that decide its `requirements`."""
    env: dict[str, str] = field(default_factory=dict, hash=False)
    isolation: str | None = None
    python: str | None = None
    memory_limit: int = 0
    """The bytes that one try may use. Zero sets no limit."""
    pass_env: tuple[str, ...] = ()
    """Variables that it is given even if they are Airflow's credentials."""
    requirements: Requirements | None = None
    lines: dict[str, Location] = field(default_factory=dict, compare=False)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def is_built(self) -> bool:
        """Whether something must be made or fetched before its host can start."""
        return bool(self.build or self.requirements)

    def locate(self, key: str) -> Location:
        return self.lines.get(key, Location(str(self.path)))


def read_manifest(path: Path, limits: Limits) -> Manifest:
    documents = read_documents(read_text(path, limits), str(path), limits)
    if len(documents) != 1 or not isinstance(root := documents[0], Mapping):
        message = f"`{path.name}` must be one mapping, with keys from {listed(_KEYS)}"
        raise DiagnosticError(Code.INVALID_MANIFEST, message, Location(str(path), 1))
    for key, entry in root.entries.items():
        if key not in _KEYS:
            hint = did_you_mean(str(key), _KEYS) or f"the keys are {listed(_KEYS)}"
            raise _invalid(f"`{path.name}` has no key `{key}`", entry.key, hint)
    values = {key: entry.value for key, entry in root.entries.items()}
    for key in ("python", "requirements"):
        if "command" in values and key in values:
            raise _invalid(f"a host has either `command` or `{key}`, not both", values[key])
    sources = [path.parent / word for word in _words(values.get("sources"), "sources")]
    if requirements := _requirements(values.get("requirements"), path.parent, limits):
        sources += (*requirements.files, *requirements.packages)
    return Manifest(
        path,
        command=_command(values.get("command"), "command"),
        build=_command(values.get("build"), "build"),
        sources=tuple(source.resolve() for source in sources),
        env=_environment(values.get("env")),
        isolation=_isolation(values.get("isolation"), can_fork="command" not in values),
        python=_interpreter(values.get("python"), path.parent),
        memory_limit=_size(values.get("memory_limit"), "memory_limit"),
        pass_env=_names(values.get("pass_env")),
        requirements=requirements,
        lines={key: entry.key.location for key, entry in root.entries.items()},
    )


def _word(node: Node, key: str) -> str:
    """Text as it was written: in a command or a variable, `010` and `no` are not 8 and false."""
    if isinstance(node, Scalar):
        word = node.value if node.unquoted is None else node.unquoted
        if isinstance(word, str) and "\0" not in word:
            return word
    raise _invalid(f"`{key}` takes text, not {kind_of(node)}", node)


def _words(node: Node | None, key: str) -> tuple[str, ...]:
    if node is None:
        return ()
    return tuple(_word(item, key) for item in (node.items if isinstance(node, Sequence) else (node,)))


def _command(node: Node | None, key: str) -> tuple[str, ...]:
    if node is None:
        return ()
    words = _words(node, key)
    if not words or not words[0].strip():
        raise _invalid(f"`{key}` is empty", node)
    return words if isinstance(node, Sequence) else ("sh", "-c", *words)


def _environment(node: Node | None) -> dict[str, str]:
    if node is None:
        return {}
    if not isinstance(node, Mapping):
        raise _invalid(f"`env` takes a mapping of names to values, not {kind_of(node)}", node)
    environment = {}
    for entry in node.entries.values():
        name = _word(entry.key, "env")
        if not name or "=" in name:
            raise _invalid(f"`{name}` cannot be the name of an environment variable", entry.key)
        environment[name] = _word(entry.value, name)
    return environment


def _names(node: Node | None) -> tuple[str, ...]:
    names = _words(node, "pass_env")
    if node is not None and (wrong := [name for name in names if not re.fullmatch(r"[\w.-]+", name)]):
        message = f"`pass_env` takes the names of variables, and `{wrong[0]}` is not one"
        raise _invalid(message, node, "list each whole name, as in `[AIRFLOW_CONN_SHOP, AIRFLOW_VAR_REGION]`")
    return names


def _requirements(node: Node | None, folder: Path, limits: Limits) -> Requirements | None:
    if node is None:
        return None
    hint = "it names a requirements file or a `pyproject.toml`, by its path from the manifest's folder"
    if not isinstance(node, Scalar):
        raise _invalid(f"`requirements` takes one path, not {kind_of(node)}", node, hint)
    word = _word(node, "requirements")
    file = absolute(word, folder.resolve() if ".." in word else folder)
    if not os.path.isfile(file):  # noqa: PTH113 (never raises)
        raise _invalid(f"there is no file `{word}`", node, hint)
    return read_requirements(file, limits)


def _isolation(node: Node | None, *, can_fork: bool) -> str | None:
    if node is None:
        return None
    choices = ISOLATIONS if can_fork else ISOLATIONS[1:]
    if (word := _word(node, "isolation")) not in choices:
        message = f"`isolation` for this host is one of {listed(choices)}, not `{word}`"
        raise _invalid(message, node, did_you_mean(word, choices))
    return word


def _interpreter(node: Node | None, folder: Path) -> str | None:
    if node is None:
        return None
    word = os.path.expanduser(_word(node, "python"))  # noqa: PTH111 (Path would drop a leading `./`)
    if not word.strip():
        raise _invalid("`python` is empty", node)
    # Never resolved: a virtual environment's interpreter is a link, and its own path selects the environment.
    return str(folder / word) if "/" in word else word


def _size(node: Node | None, key: str) -> int:
    """A number alone is refused: tools disagree on its unit."""
    if node is None:
        return 0
    word = _word(node, key)
    if not (match := _SIZE.fullmatch(word)) or not float(match[1]):
        raise _invalid(f"`{key}` takes a size such as 512MiB or 2GB, not `{word}`", node)
    number, prefix, is_binary = match.groups()
    return math.ceil(float(number) * math.pow(1024 if is_binary else 1000, "KMGT".index(prefix.upper()) + 1))


def _invalid(message: str, node: Node, hint: str | None = None) -> DiagnosticError:
    return DiagnosticError(Code.INVALID_MANIFEST, message, node.location, hint)
