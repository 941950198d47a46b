"""Looks up `airflow.cfg` and the `AIRFLOW__SECTION__KEY` variables that override it."""

import configparser
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.model.payload import over_limit
from coordinator.readers.files import read_text

_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*+"?)|,(?=\s*[\]}])')
_VARIABLE = re.compile(r"\$(?:(\w+)|\{([^}$]+)\})", re.ASCII)
_ODD_QUOTE = re.compile("['\u201c\u201d]")


class Setting(msgspec.Struct, frozen=True):
    name: str
    """As messages show it."""
    text: str
    file: str | None = None
    lines: tuple[tuple[int, str], ...] = ()

    def locate(self, word: str = "") -> Location | None:
        """The first line of the setting that has `word`, or else its first line."""
        for number, line in self.lines:
            if word and word in line:
                return Location(str(self.file), number, line.index(word) + 1, len(word))
        return Location(self.file, self.lines[0][0] if self.lines else None) if self.file else None

    def error(self, problem: str, word: str = "", hint: str | None = None) -> DiagnosticError:
        hint = _stray(word) or hint if word == self.text else hint
        return DiagnosticError(Code.INVALID_CONFIG, f"{self.name} {problem}", self.locate(word), hint)


class Settings:
    """One file's settings. Relative paths in them start from `directory`, or else from the working directory."""

    def __init__(self, file: Path | None, environment: Mapping[str, str], directory: Path | None = None) -> None:
        self.file = file
        self.directory = directory
        self.warnings: list[Diagnostic] = []
        self._file = str(file) if file else None
        self.environment = environment
        self._parser = configparser.ConfigParser()
        self._lines: dict[tuple[str, str], list[tuple[int, str]]] = {}
        if file:
            self._read(str(file), read_text(file, Limits()).split("\n"))

    def get(self, section: str, key: str) -> Setting | None:
        """None if the setting is absent or empty."""
        variable = f"AIRFLOW__{section}__{key}".upper()
        if variable in self.environment:
            text = self._expand(self.environment[variable])
            return Setting(f"`{variable}`", text) if text else None
        name, lines = f"`[{section}] {key}`", tuple(self._lines.get((section, key), ()))
        try:
            text = self._expand(self._parser.get(section, key, fallback=""))
        except configparser.InterpolationError:
            raise Setting(name, "", self._file, lines).error("has a lone `%`", "%", "write it as `%%`") from None
        return Setting(name, text, self._file, lines) if text else None

    def in_file(self) -> Iterator[tuple[str, str, Location]]:
        """The section, key and place of each setting in the file."""
        for (section, key), lines in self._lines.items():
            yield section, key, Location(str(self._file), lines[0][0])

    def parse_json(self, setting: Setting) -> Any:
        if problem := over_limit(setting.text.encode(errors="replace"), Limits()):
            raise setting.error(problem)
        text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or " ", setting.text)
        if text != setting.text:
            offset = len(os.path.commonprefix([text, setting.text]))  # noqa: RUF071 (these are not paths)
            self._warn(f"{setting.name} has a trailing comma", _at(setting, text.count("\n", 0, offset)), "remove it")
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            hint = _stray(text) or ("JSON takes straight double quotes" if _ODD_QUOTE.search(text) else None)
            message = f"{setting.name} is not valid JSON: {error.msg}"
            raise DiagnosticError(Code.INVALID_CONFIG, message, _at(setting, error.lineno - 1), hint) from None
        except ValueError:
            raise setting.error("has a number that is too long") from None

    def _expand(self, text: str) -> str:
        """`os.path.expandvars` would not see the variables of `.env`."""
        if "\0" in text:
            return text
        text = _VARIABLE.sub(lambda match: self.environment.get(match[1] or match[2], match[0]), text)
        return os.path.expanduser(text).strip()  # noqa: PTH111

    def _read(self, file: str, lines: list[str]) -> None:
        unindented = [index for index, line in enumerate(lines) if line.startswith(("]", "}", "{", '"'))]
        if unindented:
            message = f"`{lines[unindented[0]][0]}` is in the first column"
            self._warn(message, Location(file, unindented[0] + 1, 1, 1), "indent every line that continues a value")
        for index in unindented:
            lines[index] = " " * 16 + lines[index]
        try:
            self._parser.read_string("\n".join(lines), file)
        except configparser.Error as error:
            raise _unparsable(error, file) from None
        self._index(lines)

    def _index(self, lines: list[str]) -> None:
        """Note the lines of each setting, which configparser does not keep."""
        section, indent = "", 0
        current: list[tuple[int, str]] | None = None
        for number, line in enumerate(lines, 1):
            text = line.strip()
            if text.startswith(("#", ";")):
                continue
            if not text or (current is not None and line.index(text) > indent):
                (current or []).append((number, line))
            elif header := self._parser.SECTCRE.match(text):
                section, current = header["header"], None
            else:
                indent, current = line.index(text), [(number, line)]
                self._lines[section, re.split("[=:]", text)[0].strip().lower()] = current

    def _warn(self, fault: str, location: Location | None, hint: str) -> None:
        self.warnings.append(
            Diagnostic(Code.LENIENT_CONFIG, f"{fault}, which Airflow itself will refuse", location, hint)
        )


def _stray(text: str) -> str | None:
    """A hint about what has become part of a value without its author noticing."""
    if re.search(r"\s[#;]", text):
        return "a comment needs a line of its own"
    if text.startswith(('"', "'")):
        return "leave out the quotes around the value"
    return "it has a no-break space (U+00A0)" if "\xa0" in text else None


def _at(setting: Setting, line_index: int) -> Location | None:
    filled = [number for number, line in setting.lines if line.strip()]
    if not setting.file or not filled:
        return setting.locate()
    # A value that starts on the line after its key has lost that first, empty line.
    line_index += setting.lines[0][1].rstrip().endswith(("=", ":"))
    return Location(setting.file, min(setting.lines[min(line_index, len(setting.lines) - 1)][0], filled[-1]))


def _unparsable(error: configparser.Error, file: str) -> DiagnosticError:
    """configparser's own messages quote the line, which may hold a password."""
    line, hint = getattr(error, "lineno", None), None
    if isinstance(error, configparser.MissingSectionHeaderError):
        message = "this line comes before any `[section]`"
    elif isinstance(error, configparser.DuplicateOptionError):
        message = f"`[{error.section}] {error.option}` is set twice"
    elif isinstance(error, configparser.DuplicateSectionError):
        message = f"the section `[{error.section}]` appears twice"
    else:
        line = error.errors[0][0] if isinstance(error, configparser.ParsingError) else line
        message, hint = "this line is neither `[section]` nor `key = value`", "indent a line that continues a value"
    return DiagnosticError(Code.INVALID_CONFIG, message, Location(file, line), hint)
