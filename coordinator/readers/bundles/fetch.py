"""Turns a bundle's source into a folder."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.wording import did_you_mean
from coordinator.readers.bundles.git import check_out
from coordinator.readers.config.bundle_list import BundleSource, Git, Unsupported


class Bundle(msgspec.Struct, frozen=True):
    name: str
    path: Path
    version: str | None = None
    """The commit of a git bundle."""


def fetch(
    source: BundleSource, cache: Path, version: str | None = None, environment: Mapping[str, str] = os.environ
) -> Bundle:
    """`version` pins a git bundle to a commit instead of the one that its `tracking_ref` names now.

    `environment` holds its connection.
    """
    match source.origin:
        case Unsupported(classpath):
            message = f"the bundle `{source.name}` is not loaded: only Airflow can fetch a `{classpath}`"
            hint = did_you_mean(classpath.rpartition(".")[2], ["LocalDagBundle"]) or "pass a copy with --bundle"
            raise DiagnosticError(Code.UNSUPPORTED_BUNDLE, message, source.location, hint)
        case Git() as git:
            try:
                path, version = check_out(git, cache, version, environment)
            except (OSError, ValueError) as error:
                message = f"cannot fetch the bundle `{source.name}`: {error}"
                raise DiagnosticError(Code.UNAVAILABLE_BUNDLE, message, source.location) from None
        case Path() as path:
            version = None
    if not path.is_dir():
        problem = "is not a folder" if path.exists() else "does not exist"
        message = f"the bundle `{source.name}` is at `{path}`, which {problem}"
        raise DiagnosticError(Code.UNAVAILABLE_BUNDLE, message, source.location)
    return Bundle(source.name, path, version)
