"""What one piece of loading has read: the import of one module, or everything that was done for one file."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import ModuleType

from handler_sdk._protocol.inputs import AIRFLOWS_VALUES, Inputs, Kind

COUNTERS = "/proc/self/io"
_spellings: dict[str, str] = {}
_read_as_text: set[str] = set()
being_described: list["Reads"] = []
"""While the extension describes a file, what importing that file has read."""


def data_files_read() -> list[str]:
    """The files other than Python's that were read to import the file that is being described."""
    keys = (key.partition(":") for reads in being_described for key in reads.inputs)
    return [path for kind, _, path in keys if kind == Kind.CONTENT and not path.endswith((".py", ".zip"))]


def note_lookup(prefix: str, key: str) -> None:
    """Airflow has looked for one of its variables or connections. The environment knows it only in capitals."""
    _spellings[prefix + key.upper()] = prefix + key


def note_text(name: str) -> None:
    """Code other than Airflow's has read the text of a connection from the environment."""
    _read_as_text.add(name)


def lookups_among(variables: dict[str, str | None]) -> dict[str, str | None]:
    """Those of these environment variables that a try can be given anew, each with its key as it was written.

    The text of a connection cannot, since the coordinator has only its parts.
    """
    return {
        _spellings.get(name, name): value
        for name, value in variables.items()
        if name.startswith(AIRFLOWS_VALUES) and (name in _spellings or name not in _read_as_text)
    }


@dataclass(eq=False)
class Reads:
    name: str = ""
    """The name of the module that was asked for."""
    module: ModuleType | None = None
    """Set if that is one of the user's."""
    inputs: Inputs = field(default_factory=dict)
    variables: dict[str, str | None] = field(default_factory=dict)
    """The environment variables that it looked up, with what it found."""
    changed_variables: set[str] = field(default_factory=set)
    doubt: str = ""
    """Why another import may give something else although the inputs are the same. Completes "importing it ..."."""
    varies: str = ""
    """The same, if even the next try must not see this import."""
    uses: set["Reads"] = field(default_factory=set)
    """The user's modules that it imported, whether or not they had been imported before."""

    def closure(self) -> Iterator["Reads"]:
        """Itself, and what it uses, directly or not."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (current := waiting.pop())
            waiting += current.uses - seen
            seen |= current.uses

    def total(self) -> "Reads":
        """All that counts for it, as one."""
        total = Reads()
        for part in self.closure():
            total.add(part)
        return total

    def add(self, other: "Reads") -> None:
        self.add_inputs(other)
        self.doubt, self.varies = self.doubt or other.doubt, self.varies or other.varies

    def add_inputs(self, other: "Reads") -> None:
        """An input that was seen in two states has changed meanwhile, and is given one that never holds."""
        for key, state in other.inputs.items():
            if self.inputs.setdefault(key, state) != state:
                self.inputs[key] = "changed"
        for name, value in other.variables.items():
            self.variables.setdefault(name, value)


class UnseenBytes:
    """Counts what the process has read besides the files that it was seen to open. Only Linux can tell.

    Native code, such as pyarrow's, opens files without an audit event. This shows that some did.
    """

    def __init__(self) -> None:
        self._explained = 0

    def count(self) -> int:
        try:
            with open(COUNTERS, "rb", buffering=0) as counters:  # noqa: PTH123 (quicker, for each import)
                text = counters.read(1024)
        except OSError:
            return 0
        unseen = int(text.split()[1]) - self._explained
        self._explained += len(text)
        return unseen

    def explain(self, size: int) -> None:
        self._explained += size

    def settle(self, earlier_count: int) -> int:
        """Returns how many there have been since, which then count as explained."""
        since = self.count() - earlier_count
        self._explained += since
        return since


unseen_bytes = UnseenBytes()


@contextlib.contextmanager
def reading_no_data() -> Iterator[None]:
    """What native code reads in this block is known to be none of the user's data."""
    before = unseen_bytes.count()
    try:
        yield
    finally:
        unseen_bytes.settle(before)
