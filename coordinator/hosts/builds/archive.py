"""Packs what a build made as a gzipped tar file, and unpacks one without trusting it."""

import gzip
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from coordinator.model.limits import Limits
from coordinator.readers.bundles.source_index import STAMP

_NEVER_PACKED = frozenset({".git", ".coordinator", ".env", STAMP})
_BYTES_PER_NAME = 1024
"""What each file counts for besides its contents, so that the limit also holds for many empty ones."""


class BadArchive(Exception):
    """The message completes the sentence "the entry ..."."""


def pack(folder: Path, names: Iterable[str], into: IO[bytes], limits: Limits) -> None:
    """`names` are paths from `folder`. A link that leads out of `folder` is packed as what it leads to."""
    top, size = folder.resolve(), 0
    with (
        gzip.GzipFile("", "wb", 6, into, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w|") as archive,
    ):
        for name in sorted(names):
            for member, path in _members(top / name, PurePosixPath(name), {top: PurePosixPath()}):
                size = _counted(size, member, limits)
                if member.isfile():
                    with path.open("rb") as file:
                        archive.addfile(member, file)
                else:
                    archive.addfile(member)


def unpack(packed: IO[bytes], folder: Path, limits: Limits) -> None:
    """`folder` must be empty. Links are made last, so nothing is written through one."""
    top, size, links = folder.resolve(), 0, {}
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as plain, tarfile.open(fileobj=plain, mode="r:") as archive:
            for member in archive:
                size = _counted(size, member, limits)
                path = top / _checked(member.name)
                path.parent.mkdir(parents=True, exist_ok=True)
                if member.issym():
                    links[path] = member.linkname
                elif member.isdir():
                    path.mkdir(exist_ok=True)
                    path.chmod(member.mode & 0o777 | stat.S_IRWXU)
                elif member.isfile() and (contents := archive.extractfile(member)):
                    with path.open("xb") as file:
                        shutil.copyfileobj(contents, file, 1 << 20)
                    path.chmod(member.mode & 0o777)
                    # Python's bytecode is valid only while its source keeps its time.
                    os.utime(path, (member.mtime, member.mtime))
                else:
                    raise BadArchive(f"holds `{member.name}`, which is neither a file, a folder nor a link")
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, OverflowError) as error:
        raise BadArchive(f"is damaged: {error}") from None
    for path, target in links.items():
        path.symlink_to(target)
    for path, target in links.items():
        if target.startswith("/") or not Path(os.path.realpath(path)).is_relative_to(top):
            raise BadArchive(f"holds the link `{path.relative_to(top)}`, which leads out of its folder")


def _members(
    path: Path, name: PurePosixPath, trees: dict[Path, PurePosixPath]
) -> Iterator[tuple[tarfile.TarInfo, Path]]:
    """`trees` are the real folders that are being packed, each with its name in the archive."""
    if name.name in _NEVER_PACKED:
        return
    member = tarfile.TarInfo(str(name))
    if path.is_symlink():
        path = Path(os.path.realpath(path))
        if tree := next((tree for tree in trees if path.is_relative_to(tree)), None):
            member.type = tarfile.SYMTYPE
            member.linkname = os.path.relpath(f"/{trees[tree] / path.relative_to(tree)}", f"/{name.parent}")
            yield member, path
            return
        if any(tree.is_relative_to(path) for tree in trees):
            raise BadArchive(f"would hold itself, because the link `{name}` leads to `{path}`")
        trees = {**trees, path: name}
    if not path.is_dir() and not path.is_file():
        return
    status = path.stat()
    member.mode, member.mtime = stat.S_IMODE(status.st_mode), int(status.st_mtime)
    member.type, member.size = (tarfile.DIRTYPE, 0) if path.is_dir() else (tarfile.REGTYPE, status.st_size)
    yield member, path
    for child in sorted(path.iterdir()) if member.isdir() else ():
        yield from _members(child, name / child.name, trees)


def _checked(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or not path.parts or {"..", *_NEVER_PACKED} & set(path.parts):
        raise BadArchive(f"holds `{name}`, which is not a place that a build may write")
    return path


def _counted(size: int, member: tarfile.TarInfo, limits: Limits) -> int:
    size += max(member.size, 0) + _BYTES_PER_NAME
    if size > limits.max_build_bytes:
        raise too_large(limits)
    return size


def too_large(limits: Limits) -> BadArchive:
    return BadArchive(f"has more bytes than {limits.cite('max_build_bytes')}")
