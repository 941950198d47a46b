"""Warns of a requirements file beside handlers that nothing installs, and that their interpreter does not meet."""

import sys
from collections.abc import Iterator
from pathlib import Path

from coordinator.hosts.local.spec import PythonHostSpec
from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError
from coordinator.model.limits import Limits
from coordinator.readers.bundles.imports import search_path_of
from coordinator.readers.bundles.scan import CONTRACT_NAMES, Contents
from coordinator.readers.requirements import Line, requirement_lines

_NAMES = ("requirements.txt", "pyproject.toml")


def unmet_requirements(spec: PythonHostSpec, contents: Contents, limits: Limits) -> Iterator[Diagnostic]:
    """A host with a `build` may install them itself. One with a contract can be checked without its libraries."""
    if spec.manifest and spec.manifest.is_built:
        return
    has_contract = any(spec.folder / name in contents.contracts for name in CONTRACT_NAMES)
    for file in _files_beside_handlers(spec, contents):
        try:
            lines = list(requirement_lines(file, limits))
        except DiagnosticError as error:
            found = error.diagnostic
            message = f"{found.message}, so it was not compared with the handlers' interpreter"
            yield Diagnostic(Code.UNMET_REQUIREMENT, message, found.location, found.hint)
            continue
        hint = (
            f"for these handlers to get their own libraries, write `requirements: {file.name}`"
            " in a `handler-host.yaml` beside that file"
        )
        for line in lines:
            if problem := _problem(line, spec, may_be_absent=has_contract):
                yield Diagnostic(Code.UNMET_REQUIREMENT, problem, line.location, hint)


def _files_beside_handlers(spec: PythonHostSpec, contents: Contents) -> list[Path]:
    """Those in the folder of a file that may register a handler, or above it within the host's."""
    folders = {above for each in {file.parent for file in spec.files} for above in (each, *each.parents)}
    found = [folder / name for folder in sorted(folders) if folder.is_relative_to(spec.folder) for name in _NAMES]
    if not (found := list(filter(Path.is_file, found))):
        return []
    discovery = spec.discovery(contents.packed)
    return [
        each
        for each in found
        if any(file.is_relative_to(each.parent) and discovery.may_register(str(file)) for file in spec.files)
    ]


def _problem(line: Line, spec: PythonHostSpec, *, may_be_absent: bool) -> str | None:
    from importlib import metadata

    from packaging.requirements import Requirement

    try:
        wanted = Requirement(line.text.partition(" --")[0].strip())
        # Markers are judged for this interpreter, so they say nothing about another.
        if wanted.marker and (spec.python or not wanted.marker.evaluate()):
            return None
        if not (path := list(search_path_of(spec.python) if spec.python else sys.path)):
            return None
        installed = next(iter(metadata.distributions(name=wanted.name, path=[*spec.search_path, *path])), None)
        if installed is None:
            return None if may_be_absent else f"`{wanted.name}` is required, and the handlers' interpreter lacks it"
        if wanted.specifier.contains(installed.version, prereleases=True):
            return None
    except (ValueError, LookupError):
        # An option, a path, or a version that cannot be compared.
        return None
    return f"`{wanted.name}{wanted.specifier}` is required, and the handlers' interpreter has {installed.version}"
