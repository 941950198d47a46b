"""The text of a file as the editor has it, and places in it as the editor counts them."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from lsprotocol import types
from pygls import uris
from pygls.workspace import PositionCodec, Workspace

from coordinator.model.diagnostics import Location

_LINE_END = re.compile(r"\r\n|\r|\n")
_MOST_CHARACTERS = 1 << 24


@dataclass(frozen=True)
class Document:
    """Here lines and columns count from 0, and a column counts characters. An editor may count UTF-16 or UTF-8."""

    path: Path
    uri: str
    lines: list[str]
    codec: PositionCodec

    @property
    def is_yaml(self) -> bool:
        return is_yaml(self.path)

    def line_and_column(self, position: types.Position) -> tuple[int, int]:
        line = min(position.line, len(self.lines) - 1)
        end = self.codec.client_num_units(self.lines[line])
        within = types.Position(line, min(position.character, end))
        return line, self.codec.position_from_client_units(self.lines, within).character

    def span(self, line: int, start: int, end: int) -> types.Range:
        line = min(line, len(self.lines) - 1)
        first, last = (self.codec.client_num_units(self.lines[line][:column]) for column in (start, end))
        return types.Range(types.Position(line, first), types.Position(line, last))

    def range_of(self, location: Location) -> types.Range:
        """A location with no column covers its whole line."""
        line = min((location.line or 1) - 1, len(self.lines) - 1)
        text = self.lines[line].rstrip()
        start = location.column - 1 if location.column else len(text) - len(text.lstrip())
        return self.span(line, start, start + location.width if location.width else len(text))


class Documents:
    """Gives the editor's text for a file that is open, and else the disk's. Make a new one for each request."""

    def __init__(self, workspace: Workspace, root: Path) -> None:
        self._codec = workspace.position_codec
        self._root = root
        self._open = {path_of(document.uri): document for document in workspace.text_documents.values()}
        self._made: dict[Path, Document] = {}

    def at(self, file: str | Path) -> Document:
        path = self._root / file
        if path not in self._made:
            uri, text = path.as_uri(), ""
            if path in self._open:
                uri, text = self._open[path].uri, self._open[path].source
            else:
                with contextlib.suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as stream:
                    text = stream.read(_MOST_CHARACTERS)
            self._made[path] = Document(path, uri, _LINE_END.split(text), self._codec)
        return self._made[path]

    def locate(self, location: Location) -> types.Location:
        document = self.at(location.file)
        return types.Location(document.uri, document.range_of(location))

    def unsaved_yaml(self) -> dict[Path, bytes]:
        return {path: each.source.encode(errors="replace") for path, each in self._open.items() if is_yaml(path)}


def path_of(uri: str) -> Path:
    return Path(uris.to_fs_path(uri) or uri)


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")
