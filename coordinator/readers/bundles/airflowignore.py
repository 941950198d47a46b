"""`.airflowignore`, read and matched as Airflow does."""

import re
import warnings
from pathlib import Path
from typing import Any

import msgspec
from pathspec import PathSpec

from coordinator.model.diagnostics import Code, Diagnostic, Location

IGNORE_FILE = ".airflowignore"


class _Glob(msgspec.Struct, frozen=True):
    spec: "PathSpec[Any]"
    ignores: bool
    folders_only: bool
    anchor: Path | None
    """The folder that the pattern starts from, or None if it matches the last name alone."""

    def matches(self, path: Path, is_folder: bool) -> bool:
        if self.folders_only and not is_folder:
            return False
        name = path.relative_to(self.anchor).as_posix() if self.anchor else path.name
        return self.spec.patterns[0].match_file(name + "/" * is_folder) is not None


class IgnoreRules(msgspec.Struct, frozen=True):
    """The rules in force in one folder: its parent's, then its own."""

    root: Path
    syntax: str
    globs: tuple[_Glob, ...] = ()
    regexps: tuple[re.Pattern[str], ...] = ()

    def ignores(self, path: Path, is_folder: bool) -> bool:
        if self.regexps:
            name = path.relative_to(self.root).as_posix()
            return any(regexp.search(name) for regexp in self.regexps)
        return next((glob.ignores for glob in reversed(self.globs) if glob.matches(path, is_folder)), False)

    def extended(self, file: Path, text: str) -> tuple["IgnoreRules", list[Diagnostic]]:
        """These rules followed by those of `file`, and a warning for each line that was left out."""
        globs, regexps, diagnostics = list(self.globs), list(self.regexps), []
        for number, written in enumerate(text.split("\n"), 1):
            line = written.partition("#")[0].rstrip() if "#" in written else written
            # To Airflow, a line of spaces is a regexp like any other.
            if not line:
                continue
            try:
                with warnings.catch_warnings(action="ignore"):
                    if self.syntax == "regexp":
                        regexps.append(re.compile(line))
                    elif line.strip() not in ("", "/"):
                        globs.append(_glob(line, file.parent))
            except (re.error, ValueError, OverflowError, RecursionError) as error:
                message = f"`{written.strip()}` is not a valid {self.syntax} and is left out: {error}"
                diagnostics.append(Diagnostic(Code.INVALID_IGNORE_RULE, message, Location(str(file), number)))
        return IgnoreRules(self.root, self.syntax, tuple(globs), tuple(regexps)), diagnostics


def _glob(line: str, folder: Path) -> _Glob:
    # "gitwildmatch" is the dialect that Airflow uses. pathspec 1 deprecates the name, and "gitignore" differs.
    spec = PathSpec.from_lines("gitwildmatch", [line])
    if spec.patterns[0].include is None:
        raise ValueError("it can match nothing")
    anchored = line.startswith("/") or "/" in line.rstrip("/")
    return _Glob(spec, spec.patterns[0].include, line.rstrip().endswith("/"), folder if anchored else None)
