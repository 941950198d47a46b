"""What is kept of a try for people to read. It is masked now, since later nobody will know the run's secrets."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE, Output, Task
from coordinator.model.masking import Masker
from coordinator.model.payload import Payload
from coordinator.model.run import NotedArgument
from coordinator.runner.table_previews import with_previews

_MOST_BYTES = 1 << 16
_MOST_BYTES_OF_A_COPY = 1 << 12
_MOST_BYTES_WITH_PREVIEWS = 1 << 22


class TryMasker(Masker):
    """Hides the run's secrets, and those in the values that one try reads and writes.

    The second kind stay with the try, so that a thousand mapped page tokens do not slow every log of the run.
    """

    def __init__(self, of_run: Masker) -> None:
        super().__init__(of_run.names)
        self._of_run = of_run
        self._own = Masker(of_run.names)
        self.longest = of_run.longest

    def add(self, secret: str) -> None:
        self._of_run.add(secret)
        self.longest = max(self.longest, self._of_run.longest)

    def add_json(self, name: str, text: bytes) -> None:
        self._own.add_json(name, text)
        self.longest = max(self.longest, self._own.longest)

    def share_secrets_in(self, value: Any) -> None:
        """For a value that leaves the try other than as an XCom, so that the whole command knows its secrets."""
        for text in self.names.texts_under("", value, is_secret=True):
            if self._own.mask(text) != text:
                self._of_run.add(text)

    def mask_bytes(self, data: bytes) -> bytes:
        return self._own.mask_bytes(self._of_run.mask_bytes(data))


def shown_arguments(arguments: Mapping[str, Payload], masker: Masker) -> str:
    """A JSON object with a record for each parameter.

    A record has `task` if another task produced the argument, and `value` if it is small. A larger one has `size`,
    and also `key` if it is the whole of that XCom.
    """
    records = []
    for name, given in arguments.items():
        fields = [b'"task":' + payload.dump(given.producer)] if given.producer else []
        if len(given.text) <= (_MOST_BYTES_OF_A_COPY if given.is_whole_result else _MOST_BYTES):
            fields.append(b'"value":' + masker.mask_json(name, given.text))
        else:
            fields.append(b'"size":%d' % len(given.text))
            fields += [b'"key":' + payload.dump(RETURN_VALUE)] if given.is_whole_result else []
        records.append(b"%s:{%s}" % (payload.dump(name), b",".join(fields)))
    return (b"{%s}" % b",".join(records)).decode()


def shown_call(arguments: Mapping[str, NotedArgument], task: Task, masker: Masker) -> str:
    """The same for a task that Airflow ran. A record has `lack`, a reason, if its value is missing or incomplete."""
    records: dict[str, dict[str, Any]] = {}
    for name, noted in arguments.items():
        source = task.arguments[name].source if name in task.arguments else None
        text = (noted.text or "").encode()
        if isinstance(source, Output) and (noted.lack or len(text) > _MOST_BYTES_OF_A_COPY):
            records[name] = {"task": source.task_id, "key": source.key}
        else:
            records[name] = {"value": msgspec.Raw(masker.mask_json(name, text))} if text else {}
            records[name] |= {"lack": noted.lack} if noted.lack else {}
    return msgspec.json.encode(records).decode()


def find_secrets(text: bytes, of_run: Masker, declared: Masker) -> list[tuple[int, int]]:
    """Where a value that is to be stored holds secrets that a later command could not know by their names."""
    return (of_run if len(text) <= _MOST_BYTES else declared).find(text)


def masked_copies(xcoms: Mapping[str, bytes], masker: Masker, locate: Callable[[str], Path]) -> dict[str, bytes]:
    """Of those that hold a secret or a table, which gains its preview. A large value is data, and is not searched."""
    copies = {}
    for key, text in xcoms.items():
        masker.add_json(key, text)
        shown = with_previews(text, locate, masker)
        is_searched = len(shown) <= (_MOST_BYTES if shown is text else _MOST_BYTES_WITH_PREVIEWS)
        if is_searched and (masked := masker.mask_json(key, shown)) is not text:
            copies[key] = masked
    return copies
