"""Tells which edits cannot change a Dag's run, so that `run --watch` can pass over them.

A task may read any file, or import a module whose name it computes. So an edit counts unless its file is known to
belong to something else.
"""

import os
from pathlib import Path
from typing import NamedTuple

from coordinator.hosts.local.spec import CommandHostSpec, PythonHostSpec
from coordinator.workspace.checked import CheckedDag, CheckedProject
from handler_sdk._protocol.inputs import Kind


class Ownership(NamedTuple):
    """Whose files are whose, as one Dag sees it."""

    own: frozenset[str] = frozenset()
    """The files that loading the Dag or its handlers read, or that those may import, and the folders that it listed."""
    foreign: frozenset[str] = frozenset()
    """Those that declare other Dags and handlers, and the folders of the hosts that it does not use."""

    def is_unrelated(self, file: str) -> bool:
        if file in self.own or os.path.dirname(file) in self.own:  # noqa: PTH120
            return False
        return file in self.foreign or any(str(folder) in self.foreign for folder in Path(file).parents)

    def joined(self, other: "Ownership") -> "Ownership":
        """What held before an edit, together with what holds after it."""
        return Ownership(self.own | other.own, self.foreign | other.foreign)


def ownership(project: CheckedProject, checked: CheckedDag) -> Ownership:
    files = {handler.loaded_by for handler in checked.handlers.values()} | {str(checked.loaded_by)}
    records = [record for record in project.records if record.file in files or not record.file]
    own = {
        checked.dag.location.file,
        *(path for record in records for path in record.paths(Kind.CONTENT, Kind.LISTING)),
    }
    for spec in {spec.name: spec for spec in (*checked.hosts.values(), checked.airflow_host) if spec}.values():
        if isinstance(spec, PythonHostSpec):
            own |= spec.discovery().imports_of(files & set(map(str, spec.files)))
    used = {spec.name for spec in checked.hosts.values()}
    unused = [spec for spec in project.hosts.values() if isinstance(spec, CommandHostSpec) and spec.name not in used]
    # A folder may also hold Dags, or the sources of another host.
    needed = [Path(checked.dag.location.file), *(spec.folder for spec in checked.hosts.values())]
    needed += (source for spec in checked.hosts.values() if spec.manifest for source in spec.manifest.sources)
    folders = {
        str(spec.folder)
        for spec in unused
        if not any(path.is_relative_to(spec.folder) or spec.folder.is_relative_to(path) for path in needed)
    }
    return Ownership(frozenset(own), project.declaring_files | folders)
