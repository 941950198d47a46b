"""Digests of handlers' code in any language, and their contracts as text."""

import functools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from coordinator.hosts.builds.folder import build_outputs
from coordinator.hosts.builds.sources import file_hashes
from coordinator.hosts.contracts.sources import evident_sources
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.hosts.records.secrets import holds_secrets
from coordinator.model.contract import Handler
from coordinator.model.preview import digest_of
from coordinator.model.schema import show_signature
from coordinator.readers.bundles.imports import is_library
from coordinator.readers.files import DISK
from coordinator.readers.python.digests import CodeDigests
from coordinator.readers.python.source import PythonSources
from coordinator.readers.requirements import requirement_lines
from coordinator.workspace.checked import CheckedProject

_LIKE_C = {".go", ".java", ".kt", ".scala", ".js", ".mjs", ".cjs", ".ts", ".rs", ".c", ".cpp", ".cs"}
_TOKEN = re.compile(
    r"""//(?!go:)[^\n]*|/\*.*?\*/|(//[^\n]*|"(?:[^"\\]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`|\w+|\S)""", re.DOTALL
)
"""The group is what is not a comment."""
_TESTS = re.compile(r"_test\.go$|\.(test|spec)\.[cm]?[jt]s$|(^|/)(tests?|testdata)/")
_REMARKS = ("title", "description", "examples", "$defs", "properties", "required")


class HandlerCode:
    """Digests of a project's handlers.

    In Python, one covers the function with all that it uses, the data that this read on import, and its host's `env`
    and `requirements`. In other languages it covers its own block, and all of its host that is in no handler's block.
    """

    def __init__(self, project: CheckedProject) -> None:
        self._project = project
        self._names = project.config.sensitive_names
        self._sources = PythonSources()
        self._data_files = {
            (record.bundle, each): record.data_files
            for record in project.records
            if record.data_files
            for each in record.handler_ids
        }
        self._python: dict[HostSpec, tuple[CodeDigests, list[object]]] = {}
        self._others: dict[HostSpec, tuple[str, dict[tuple[str, int], str]]] = {}
        self._of_function = functools.cache(self._function_digest)

    def digest(self, handler: Handler) -> str:
        spec, (file, line) = self._project.host_of(handler), (handler.location.file, handler.location.line or 0)
        if isinstance(spec, PythonHostSpec):
            return self._of_function(spec, file, line, *self._data_files.get((handler.bundle, handler.id), ()))
        if spec not in self._others:
            self._others[spec] = self._read_host(spec)
        shared, blocks = self._others[spec]
        return f"{blocks.get((file, line), '')}/{shared}"

    def _function_digest(self, spec: PythonHostSpec, file: str, line: int, *data_files: str) -> str:
        if spec not in self._python:
            # A host also imports from what it inherits: PYTHONPATH, and packages that are installed for editing.
            folders = [folder for folder in (*spec.search_path, *sys.path) if not is_library(f"{folder}/")]
            self._python[spec] = CodeDigests(self._sources, folders), self._settings_of(spec)
        code, settings = self._python[spec]
        function = code.function_at(file, line)
        used = data_files if data_files and code.computed_globals(function) else ()
        data = file_hashes((path for path in used if not holds_secrets(path, self._names)), spec.folder)
        others = [*sorted(data), *settings]
        return f"{code.digest(function)}/{digest_of(others)}" if others else code.digest(function)

    def _settings_of(self, spec: PythonHostSpec) -> list[object]:
        """Without comments, and without secrets, since a short digest of a weak one could be reversed."""
        env, wanted = (spec.manifest.env, spec.manifest.requirements) if spec.manifest else ({}, None)
        variables: list[object] = sorted(self._names.redact(env).items())
        if not wanted:
            return variables
        lines = requirement_lines(wanted.file, self._project.config.limits, with_constraints=True)
        locks = file_hashes([str(wanted.lock)] if wanted.lock else [], spec.folder)
        return [*variables, sorted(line.text for line in lines), *locks]

    def _read_host(self, spec: HostSpec) -> tuple[str, dict[tuple[str, int], str]]:
        places = {
            (each.location.file, each.location.line or 0) for each in self._project.handlers if each.host == spec.name
        }
        parts: list[str] = []
        blocks: dict[tuple[str, int], str] = {}
        made = build_outputs(spec.manifest, with_rewritten=False) if spec.manifest else set()
        for name in (name for name in evident_sources(spec, ()) - made if not _TESTS.search(name)):
            path = Path(os.path.normpath(spec.folder / name))
            if path.suffix in _LIKE_C:
                lines = [line for file, line in places if file == str(path)]
                rest, own = without_blocks("\n".join(DISK.lines(str(path))), lines)
                parts.append(rest)
                blocks |= {(str(path), line): digest for line, digest in own.items()}
            else:
                parts += file_hashes([name], spec.folder)
        return digest_of(sorted(parts)), blocks


def without_blocks(text: str, lines: Iterable[int]) -> tuple[str, dict[int, str]]:
    """The digest of code less the blocks that start at some lines, and that of each block. Comments do not count."""
    tokens = [(match.start(), match[1]) for match in _TOKEN.finditer(text) if match[1]]
    starts, blocks = [0, *(match.end() for match in re.finditer("\n", text))], {}
    for line in sorted((line for line in lines if 0 < line <= len(starts)), reverse=True):
        first, last = _block(tokens, starts[line - 1])
        blocks[line] = digest_of([token for _, token in tokens[first:last]])
        del tokens[first:last]
    return digest_of([token for _, token in tokens]), blocks


def contract_of(handler: Handler) -> str:
    """Its signature, and a line for each field of the records in that."""
    signature = handler.signature
    schemas = [*(parameter.schema for parameter in signature.parameters.values()), signature.returns]
    fields = sorted({line for schema in schemas for line in _fields(schema, "")})
    return "\n".join([f"({show_signature(signature).partition('(')[2]}", *fields])


def _fields(schema: Any, name: str) -> Iterator[str]:
    if isinstance(schema, list):
        yield from (line for part in schema for line in _fields(part, name))
    elif isinstance(schema, dict):
        for field, part in (schema.get("properties") or {}).items():
            rules = {key: value for key, value in part.items() if key not in _REMARKS} if isinstance(part, dict) else {}
            optional = "" if field in schema.get("required", ()) else "?"
            yield f"{schema.get('title', name)}.{field}{optional}: {json.dumps(rules, sort_keys=True)}"
        if "x-columns" in schema:
            yield f"columns: {json.dumps(schema['x-columns'])}"
        for key, part in schema.items():
            inner = part.items() if key in ("$defs", "properties") and isinstance(part, dict) else [(name, part)]
            yield from (line for its, each in inner for line in _fields(each, its))


def _block(tokens: list[tuple[int, str]], offset: int) -> tuple[int, int]:
    """The tokens from an offset to the end of the first pair of braces and of the brackets around it, or none."""
    first, depth, has_body = next((n for n, (start, _) in enumerate(tokens) if start >= offset), len(tokens)), 0, False
    for number in range(first, len(tokens)):
        token = tokens[number][1]
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        has_body = has_body or token == "{"
        if depth < 0 or (depth == 0 and token == ";" and not has_body):
            break
        if depth == 0 and has_body and token in (")", "}"):
            return first, number + 1
    return first, first
