"""The file record: what loading one file gave, and what that read."""

import functools
from collections.abc import Iterator
from pathlib import Path

import msgspec

from coordinator.hosts import airflow_messages
from coordinator.hosts.describe import read_contract
from coordinator.model.contract import Contract, HandlerId
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.inputs import Inputs, Kind


class Reads(msgspec.Struct, frozen=True, dict=True):
    """What a Python host saw some loading read."""

    inputs: Inputs = {}
    variables: tuple[str, ...] = ()
    """The names of environment variables."""
    doubt: str = ""
    """Why the same inputs may not give the same again. It completes "importing it ...", and so does `varies`."""
    varies: str = ""
    """Why even two tries must not share an import, as when it reads the clock."""

    def paths(self, *kinds: Kind) -> Iterator[str]:
        for kind, _, path in (key.partition(":") for key in self.inputs):
            if kind in kinds:
                yield path

    def inputs_outside(self, folder: str) -> Inputs:
        """Those on the disk that are not within a folder."""
        keys = (kind.of(path) for kind in Kind for path in self.paths(kind) if not path.startswith(f"{folder}/"))
        return {key: self.inputs[key] for key in keys}

    @property
    def modules(self) -> list[str]:
        """The user's Python files, and the zip files that hold some."""
        return [path for path in self.paths(Kind.CONTENT) if path.endswith((".py", ".zip"))]

    @property
    def data_files(self) -> list[str]:
        return [path for path in self.paths(Kind.CONTENT) if not path.endswith((".py", ".zip"))]


class FileRecord(Reads, frozen=True):
    """It is read in full only when `contract` or `export` is asked for."""

    file: str = ""
    """Empty for the YAML Dags that a host was asked to build."""
    bundle: str = ""
    host: str = ""
    description: bytes | None = None
    """A `DescribeResponse` for this file alone. None if only the ids were kept."""
    declared_by: tuple[str, ...] = ()
    """For each of its handlers, the module whose own code declared it, which other files may import too."""
    dag_ids: tuple[str, ...] = ()
    """Those that it made, even if they are not valid."""
    handler_ids: tuple[HandlerId, ...] = ()
    has_failed: bool = False

    @property
    def is_reusable(self) -> bool:
        return self.description is not None and not self.doubt and not self.varies

    @property
    def variable_names(self) -> set[str]:
        """The environment variables that it read. A stored record has them only among its inputs."""
        return {*self.variables, *(key.removeprefix("variable:") for key in self.inputs if key.startswith("variable:"))}

    def with_inputs(self, inputs: Inputs) -> "FileRecord":
        return self._changed(inputs=inputs)

    def with_ids(self) -> "FileRecord":
        """The same, with the ids that its description holds."""
        blamed = [HandlerId.blamed_by(diagnostic) for diagnostic in self.contract.diagnostics]
        dag_ids = (*self.export.loaded_by, *(diagnostic.dag_id for diagnostic in self.export.diagnostics))
        return self._changed(
            dag_ids=tuple(dict.fromkeys(filter(None, dag_ids))),
            handler_ids=(*(handler.id for handler in self.contract.handlers), *filter(None, blamed)),
            has_failed=None in blamed,
        )

    def _changed(self, **changes: object) -> "FileRecord":
        """A copy that need not read its description again."""
        copy = msgspec.structs.replace(self, **changes)
        vars(copy).update(vars(self))
        return copy

    @functools.cached_property
    def contract(self) -> Contract:
        response = pb.DescribeResponse.FromString(self.description or b"")
        return read_contract(response, self.bundle, self.host, Path(self.host))

    @functools.cached_property
    def export(self) -> airflow_messages.Export:
        return airflow_messages.decode_export(self.contract.extension)


class Observed(msgspec.Struct, frozen=True):
    """All that one Python host has said about its files."""

    records: list[FileRecord] = []
    shared: Reads = Reads()
    """What libraries, plug-ins and policies read, which counts for every file."""

    @property
    def own_inputs(self) -> Inputs:
        """Those of its files, and the user's modules that libraries have imported."""
        shared = {key: state for key, state in self.shared.inputs.items() if key.startswith(Kind.CONTENT)}
        return shared | {key: state for record in self.records for key, state in record.inputs.items()}


class _Step(Reads, frozen=True):
    file: str = ""
    size: int = 0
    declared_by: tuple[str, ...] = ()


class _Header(msgspec.Struct):
    shared: Reads
    steps: list[_Step]


@functools.lru_cache(maxsize=16)
def read_observed(extension: bytes, bundle: str, host: str) -> Observed:
    """`extension` is that of a Python host's contract. It is empty if the host did not start."""
    if not extension:
        return Observed()
    line, _, parts = extension.partition(b"\n")
    header = msgspec.json.decode(line, type=_Header)
    shared = header.shared
    records, end = [], 0
    for step in header.steps:
        start, end = end, end + step.size
        doubt = step.doubt or shared.doubt or shared.varies
        reads = step.inputs, step.variables, doubt, step.varies
        records.append(FileRecord(*reads, step.file, bundle, host, parts[start:end], step.declared_by).with_ids())
    return Observed(records, shared)
