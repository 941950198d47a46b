"""The small projects that `coordinator init` writes: the Dag `hello`, and its handlers in one language."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from coordinator.model.diagnostics import Code, DiagnosticError, Location

_HERE = Path(__file__).parent
_SDK_PARTS = {
    "python": (),
    "typescript": ("README.md", "package.json", "package-lock.json", "tsconfig.json", "scripts/build.js", "src"),
    "go": ("README.md", "go.mod", "go.sum", "internal", "task"),
    "java": ("README.md", "parent/pom.xml", "src/main"),
}
"""What a project needs of each SDK, which is on no registry. pyproject.toml puts the same parts in the wheel."""

LANGUAGES = tuple(_SDK_PARTS)
SDK_FOLDER = ".sdk"


def write_starter(bundle: Path, language: str) -> list[Path]:
    """Writes every file or none, and returns their paths."""
    sources = dict(_plan(bundle, language))
    for target in sources:
        if os.path.lexists(target):
            message = f"`{target}` exists already, so nothing was written"
            hint = "start in an empty folder, or name a new bundle with --bundle"
            raise DiagnosticError(Code.FILE_EXISTS, message, hint=hint)
    with contextlib.ExitStack() as undo:
        for target, source in sources.items():
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("xb") as file:
                    undo.callback(target.unlink)
                    file.write(source.read_bytes())
            except OSError as error:
                cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
                place = Location(str(error.filename or target))
                raise DiagnosticError(Code.USAGE, f"cannot write to `{place}`: {cause}", place) from None
        undo.pop_all()
    return list(sources)


def _plan(bundle: Path, language: str) -> Iterator[tuple[Path, Path]]:
    """Each file to write, with the file that it is a copy of."""
    yield bundle / "hello.yaml", _HERE / "hello.yaml.tmpl"
    folder = bundle if language == "python" else bundle / "handlers"
    for source in sorted((_HERE / language).rglob("*.tmpl")):
        yield folder / source.relative_to(_HERE / language).with_suffix(""), source
    in_wheel = _HERE / "sdks"
    sdk = (in_wheel if in_wheel.is_dir() else _HERE.parents[2] / "sdks") / language
    for part in _SDK_PARTS[language]:
        for source in sorted([sdk / part, *(sdk / part).rglob("*")]):
            if source.is_file() and not source.name.endswith("_test.go"):
                yield folder / SDK_FOLDER / source.relative_to(sdk), source
