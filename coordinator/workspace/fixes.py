"""Makes the edits that diagnostics are certain of, and takes back any that turns out to do harm."""

import errno
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from coordinator.model.diagnostics import Code, Diagnostic, DiagnosticError, Fix, Location

_MOST_ROUNDS = 5
_BREAKS_A_FILE = (Code.IMPORT_FAILED, Code.INVALID_YAML)
_NEEDS_NO_QUOTING = re.compile(r"[\w./-]+")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_BOM = "\ufeff"


def fix_all(check: Callable[[], Sequence[Diagnostic]], may_edit: Callable[[Path], bool]) -> list[Fix]:
    """The fixes that were made. `check` checks the files as they are now, and is last called after the last edit.

    A function or a template may serve several Dags, and a name that is wrong for one may be right for another. So an
    edit is kept only if it removes its mistake, and brings no new diagnostic to its line.
    """
    made: list[Fix] = []
    tried: set[tuple[str, int | None, str]] = set()
    before = check()
    for _ in range(_MOST_ROUNDS):
        fixes = [f for f in _certain_fixes(before, may_edit) if (f.location.file, f.location.line, f.old) not in tried]
        if not fixes:
            break
        originals = {file: Path(file).read_bytes() for file in {fix.location.file for fix in fixes}}
        _write(originals, fixes)
        after = check()
        if harmful := _harmful(fixes, before, after):
            tried |= {(fix.location.file, fix.location.line, fix.old) for fix in harmful}
            fixes = [fix for fix in fixes if fix not in harmful]
            _write(originals, fixes)
            after = check()
        made += fixes
        before = after
    return made


def _certain_fixes(diagnostics: Iterable[Diagnostic], may_edit: Callable[[Path], bool]) -> list[Fix]:
    """Those that no other diagnostic disputes, each at a place that still has its old word."""
    by_place: dict[Location, set[Fix]] = defaultdict(set)
    for fix in (diagnostic.fix for diagnostic in diagnostics if diagnostic.fix):
        path = Path(fix.location.file)
        if may_edit(path) and os.access(path, os.W_OK) and (placed := fix.placed(_split(path.read_bytes())[1])):
            by_place[placed.location].add(placed)
    undisputed = (fixes.pop() for fixes in by_place.values() if len(fixes) == 1)
    return [fix for fix in undisputed if fix.is_certain and _NEEDS_NO_QUOTING.fullmatch(fix.new)]


def _harmful(fixes: list[Fix], before: Sequence[Diagnostic], after: Sequence[Diagnostic]) -> list[Fix]:
    def gist(diagnostic: Diagnostic) -> object:
        return diagnostic.file, diagnostic.line, diagnostic.message, diagnostic.dag_id, diagnostic.task_id

    known = set(map(gist, before))
    new = [diagnostic for diagnostic in after if gist(diagnostic) not in known]
    lines = {(diagnostic.file, diagnostic.line) for diagnostic in new}
    files = {diagnostic.file for diagnostic in new if diagnostic.code in _BREAKS_A_FILE}
    fewer = _suggestions(before) - _suggestions(after)
    return [
        fix
        for fix in fixes
        if fix.location.file in files or (fix.location.file, fix.location.line) in lines or not fewer[fix.old, fix.new]
    ]


def _suggestions(diagnostics: Iterable[Diagnostic]) -> Counter[tuple[str, str]]:
    return Counter((diagnostic.fix.old, diagnostic.fix.new) for diagnostic in diagnostics if diagnostic.fix)


def _write(originals: dict[str, bytes], fixes: list[Fix]) -> None:
    for file, original in originals.items():
        mark, lines = _split(original)
        own = [fix for fix in fixes if fix.location.file == file]
        for fix in sorted(own, key=lambda fix: fix.location.column or 0, reverse=True):
            index, start = (fix.location.line or 1) - 1, (fix.location.column or 1) - 1
            lines[index] = lines[index][:start] + fix.new + lines[index][start + len(fix.old) :]
        _overwrite(Path(file), (mark + "".join(lines)).encode(errors="surrogateescape"))


def _split(content: bytes) -> tuple[str, list[str]]:
    """The byte order mark, if there is one, and the lines with their own endings."""
    text = content.decode(errors="surrogateescape")
    return _BOM if text.startswith(_BOM) else "", _LINE.findall(text.removeprefix(_BOM))


def _overwrite(path: Path, content: bytes) -> None:
    """In place, so that the file keeps its owner, its permissions and its links.

    Room is claimed first, so that a full disk leaves the file as it was.
    """
    try:
        with path.open("r+b") as file:
            size = file.seek(0, os.SEEK_END)
            if (growth := len(content) - size) > 0 and os.pwrite(file.fileno(), b"\n" * growth, size) < growth:
                file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            file.seek(0)
            file.write(content)
            file.truncate()
    except OSError as error:
        message = f"cannot write `{path.name}`: {error.strerror}"
        raise DiagnosticError(Code.UNREADABLE_FILE, message, Location(str(path))) from None
