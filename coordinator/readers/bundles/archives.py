"""Finds the Python files in a zipped Dag. A member's path is that of its archive, a slash, and its own name."""

from pathlib import Path

from coordinator.model.diagnostics import Code, DiagnosticError, Location
from coordinator.model.limits import Limits
from coordinator.readers.files import too_long


def python_members(archive: Path, limits: Limits) -> tuple[list[Path], list[Path]]:
    """Those at its top, where Airflow looks for Dags, and those in its folders. Any other zip file has neither."""
    import zipfile

    if not zipfile.is_zipfile(archive):
        return [], []
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if _is_module(member.filename)]
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        message = f"cannot read `{archive.name}`: {error}"
        raise DiagnosticError(Code.UNREADABLE_FILE, message, Location(str(archive))) from None
    top = sorted({archive / member.filename for member in members if "/" not in member.filename})
    if not top:
        return [], []
    for member in members:
        if member.file_size > limits.max_file_bytes:
            raise too_long(archive / member.filename, limits)
    if sum(member.file_size for member in members) > limits.max_value_bytes:
        message = f"the Python files in `{archive.name}` have more bytes than {limits.cite('max_value_bytes')}"
        raise DiagnosticError(Code.LIMIT_EXCEEDED, message, Location(str(archive)))
    return top, [archive / member.filename for member in members if "/" in member.filename]


def _is_module(name: str) -> bool:
    return name.endswith(".py") and not any(not part or part.startswith(".") for part in name.split("/"))
