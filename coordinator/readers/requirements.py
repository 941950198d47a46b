"""Reads a requirements file or a `pyproject.toml`, far enough to tell which files decide what is installed."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.readers.files import absolute, read_text

_OTHER_LOCKS = ("poetry.lock", "pdm.lock")
_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(?!\s|\w+://)(.+)")
_LOCAL = re.compile(
    r"(?:(?:-e|--editable|-f|--find-links)[\s=]*|[\w.-]+(?:\[.*\])?\s*@\s*)?(?:file:(?://)?)?(?:\$\{PROJECT_ROOT\}/)?"
    r"(?P<path>[^\s\[;#]+)"
)


@dataclass(frozen=True)
class Requirements:
    file: Path
    lock: Path | None
    """`uv.lock` or `pylock.toml`."""
    files: tuple[Path, ...]
    """Those two, the files that they include, and uv's settings. Some may not exist."""
    packages: tuple[Path, ...]
    """The files and folders that packages are installed from."""
    is_locked: bool
    """Whether it has a lock file, or hashes. Then nothing can be added in the same install."""


class Line(NamedTuple):
    """A requirement or an option, without its comment."""

    text: str
    location: Location


def read_requirements(file: Path, limits: Limits) -> Requirements:
    folder = file.parent
    lock = _lock_of(file, limits)
    lines = list(requirement_lines(file, limits, with_constraints=True))
    files = [file, *filter(None, [lock]), *filter(None, map(_included, lines))]
    files += filter(Path.is_file, [folder / "uv.toml"])
    packages = [*filter(None, (_local(line.text, folder) for line in lines))]
    if lock:
        files += filter(Path.is_file, [lock.with_name("pyproject.toml")])
        packages += (each for each in _paths_in(_read_toml(lock, limits), lock.parent) if each != folder)
    elif file.suffix == ".toml":
        packages += _paths_in(_table(_read_toml(file, limits), "tool", "uv", "sources"), folder)
    is_locked = bool(lock) or any("--hash" in line.text for line in lines)
    return Requirements(file, lock, tuple(dict.fromkeys(files)), tuple(dict.fromkeys(packages)), is_locked)


def requirement_lines(file: Path, limits: Limits, *, with_constraints: bool = False) -> Iterator[Line]:
    """Those of the file, and of the files that it includes."""
    waiting, seen = [file], {file.resolve()}
    while waiting:
        for line in _own_lines(waiting.pop(), limits):
            yield line
            is_wanted = with_constraints or not line.text.startswith(("-c", "--constraint"))
            if is_wanted and (other := _included(line)) and other.is_file() and other.resolve() not in seen:
                seen.add(other.resolve())
                waiting.append(other)


def _own_lines(file: Path, limits: Limits) -> Iterator[Line]:
    lines = read_text(file, limits).split("\n")
    if file.suffix == ".toml":
        listed = _table(_read_toml(file, limits), "project").get("dependencies")
        for text in map(str, listed if isinstance(listed, list) else ()):
            yield Line(text, Location(str(file), next((n for n, line in enumerate(lines, 1) if text in line), None)))
        return
    text, first = "", 0
    for number, line in enumerate([*lines, ""], 1):
        text, first = text + re.sub(r"(^|\s)#.*", "", line).strip(), first or number
        if text.endswith("\\"):
            text = text[:-1]
            continue
        if text:
            yield Line(text, Location(str(file), first))
        text, first = "", 0


def _included(line: Line) -> Path | None:
    match = _INCLUDE.fullmatch(line.text)
    return absolute(match[2].strip("\"'"), Path(line.location.file or "").parent) if match else None


def _local(text: str, folder: Path) -> Path | None:
    """A bare word is a package's name, even if a folder has that name too."""
    match = _LOCAL.match(text)
    if not match or (not match.start("path") and not re.search(r"^\.|/|\.(whl|zip|tar\.gz)$", match["path"])):
        return None
    return _existing(match["path"], folder)


def _lock_of(file: Path, limits: Limits) -> Path | None:
    if file.name != "pyproject.toml":
        return file if file.name.startswith("pylock.") else None
    workspaces = (
        parent / "uv.lock"
        for parent in file.parents[1:]
        if (parent / "uv.lock").is_file() and _is_member(file.parent, parent, limits)
    )
    for lock in (file.with_name("uv.lock"), file.with_name("pylock.toml"), next(workspaces, None)):
        if lock and lock.is_file():
            return lock
    if other := next(filter(Path.is_file, map(file.with_name, _OTHER_LOCKS)), None):
        hint = "export it as `pylock.toml` or as a requirements file, and name that"
        raise DiagnosticError(Code.INVALID_MANIFEST, f"uv cannot obey `{other.name}`", Location(str(other)), hint)
    return None


def _is_member(folder: Path, workspace: Path, limits: Limits) -> bool:
    return folder in _paths_in(_read_toml(workspace / "uv.lock", limits), workspace, ("editable", "virtual"))


def _paths_in(
    value: Any, folder: Path, keys: tuple[str, ...] = ("path", "editable", "directory", "registry")
) -> Iterator[Path]:
    """The local sources of packages, at any depth of a TOML value."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from _paths_in(item, folder, keys)
        elif key in keys and isinstance(item, str) and (path := _existing(item, folder)):
            yield path


def _existing(text: str, folder: Path) -> Path | None:
    """An absolute path is the machine's own, as an index is."""
    path = absolute(text, folder)
    return path if not text.startswith(("/", "~")) and os.path.exists(path) else None  # noqa: PTH110 (never raises)


def _table(document: dict[str, Any], *names: str) -> dict[str, Any]:
    for name in names:
        inner = document.get(name)
        document = inner if isinstance(inner, dict) else {}
    return document


def _read_toml(file: Path, limits: Limits) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(file, limits))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        message = f"`{file.name}` is not valid TOML: {error}"
        raise DiagnosticError(Code.INVALID_MANIFEST, message, Location(str(file))) from None
