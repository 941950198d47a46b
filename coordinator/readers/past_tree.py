"""Writes out a repository's files as they were at a commit. It only ever reads the repository and its index."""

import contextlib
import fcntl
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, NamedTuple

from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.readers.bundles.scan import MANIFEST_NAMES

_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_LINK, _SUBMODULE, _LOCAL = "120000", "160000", "local"
_LISTING = "files-1.json"
"""What the tree holds. It is removed while the tree is changed, so after a kill the tree is written anew."""


class Repository:
    """The working tree that a folder is in. Whatever goes wrong raises `DiagnosticError`."""

    def __init__(self, folder: Path) -> None:
        self.root = folder
        if (top := self._ask("rev-parse", "--show-toplevel")) is None:
            raise DiagnosticError(
                Code.USAGE, f"`{folder}` is in no git repository, so there is nothing to compare with"
            )
        self.root = Path(top)

    def commit_of(self, ref: str | None) -> str:
        """With no `ref`, the one at which this branch left the main one."""
        is_shallow = self._ask("rev-parse", "--is-shallow-repository") == "true"
        if ref is not None:
            if commit := self._resolve(ref):
                return commit
            branch = ref.removeprefix("origin/")
            hint = f"fetch it with `git fetch origin {branch}:refs/remotes/{ref}`" if branch != ref else None
            if is_shallow:
                hint = f"this clone is shallow; {hint or 'fetch the rest with `git fetch --unshallow`'}"
            raise DiagnosticError(Code.USAGE, f"the repository has no branch, tag or commit `{ref}`", hint=hint)
        # A shallow clone has one branch, which `origin/HEAD` may name whichever that is.
        main = next(filter(self._resolve, _MAIN_BRANCHES[is_shallow:]), None)
        if main and (commit := self._ask("merge-base", "HEAD", main)):
            return commit
        if is_shallow:
            message = "this clone is shallow, and lacks the commit at which this branch left the main one"
            hint = "fetch it with `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`"
            raise DiagnosticError(Code.USAGE, message, hint=hint)
        message = f"this branch has no commit in common with `{main}`" if main else "there is no `main` or `master`"
        raise DiagnosticError(Code.USAGE, message, hint="name the branch, tag or commit to compare with")

    def edited_since(self, commit: str) -> set[str]:
        """The tracked paths that differ in the working tree."""
        listed = self._names("diff-index", "--numstat", "--no-renames", "-z", commit, "--")
        return {line.split("\t", 2)[2] for line in listed}

    @contextlib.contextmanager
    def tree_at(self, commit: str, folder: Path) -> Iterator[Path]:
        """The commit's files, with links to what git ignores here, such as `.env`.

        `folder` keeps one tree, and only what differs is written again, so what was learnt from the rest still holds.
        """
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
            lock = (folder / "lock").open("w")
        except OSError as error:
            raise _unwritable(folder, error) from None
        with lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                self._update(commit, folder)
            except OSError as error:
                raise _unwritable(folder, error) from None
            yield folder / "tree"

    def _update(self, commit: str, folder: Path) -> None:
        tree, listing = folder / "tree", folder / _LISTING
        parts = list(self._parts(commit, "", folder))
        wanted = {part.prefix + name: entry for part in parts for name, entry in part.entries.items()}
        try:
            present = dict(json.loads(listing.read_bytes())) if tree.is_dir() else {}
        except (OSError, ValueError, TypeError):
            present = {}
        if present == wanted:
            return
        listing.unlink(missing_ok=True)
        if not present:
            shutil.rmtree(tree, ignore_errors=True)
        # Ignore files are read up to the nearest `.git`.
        (tree / ".git").mkdir(parents=True, exist_ok=True)
        for name in (name for name, entry in present.items() if wanted.get(name) != entry):
            _remove(tree / name, tree)
        for part in parts:
            new = {name: entry for name, entry in part.entries.items() if present.get(part.prefix + name) != entry}
            part.repository._write(new, part.commit, tree / part.prefix)
        listing.write_text(json.dumps(wanted))

    def _parts(self, commit: str, prefix: str, ours: Path) -> Iterator["_Part"]:
        """This repository's, and that of each submodule that is checked out."""
        entries = self._entries(commit)
        entries |= dict.fromkeys(self._local_names(entries, ours), _LOCAL)
        for name, entry in list(entries.items()):
            if entry.startswith(_SUBMODULE) and (self.root / name / ".git").exists():
                inner = Repository(self.root / name)
                if not inner._resolve(its_commit := entries.pop(name).split()[-1]):
                    message = f"the submodule `{prefix}{name}` lacks its earlier commit, {its_commit[:12]}"
                    raise DiagnosticError(Code.USAGE, message, hint=f"run `git fetch origin {its_commit}` in it")
                yield from inner._parts(its_commit, f"{prefix}{name}/", ours)
        yield _Part(self, commit, prefix, entries)

    def _entries(self, commit: str) -> dict[str, str]:
        """The mode and the object of each path."""
        lines = (line.split("\t", 1) for line in self._names("ls-tree", "-r", "-z", "--full-tree", commit))
        return {name: about for about, name in lines if {"..", ".git"}.isdisjoint(name.lower().split("/"))}

    def _local_names(self, tracked: Mapping[str, str], ours: Path) -> Iterator[str]:
        """A host's folder is left alone, since its build would write through a link."""
        hosts = tuple(name.removesuffix(Path(name).name) for name in tracked if Path(name).name in MANIFEST_NAMES)
        folders = {str(parent) for name in tracked for parent in Path(name).parents}
        ignored = self._names("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        for name in (name.rstrip("/") for name in (*ignored, *self._names("ls-files", "-z", "--others", "*.env"))):
            is_made = "__pycache__" in name or ours.resolve().is_relative_to(self.root / name)
            is_built = name.startswith(hosts) and not name.endswith(".env")
            if (
                not is_made
                and not is_built
                and name not in tracked
                and name not in folders
                and str(Path(name).parent) in folders
            ):
                yield name

    def _write(self, entries: Mapping[str, str], commit: str, tree: Path) -> None:
        """A file that is the same here is copied, so that it has been through git's filters, as LFS needs."""
        edited = self.edited_since(commit)
        with self._start("cat-file", "--batch") as objects:
            assert objects.stdin and objects.stdout
            for name, entry in entries.items():
                path, here, (mode, *_, object_id) = tree / name, self.root / name, entry.split() * 2
                path.parent.mkdir(parents=True, exist_ok=True)
                _remove(path, path.parent)
                if mode in (_LOCAL, _SUBMODULE):
                    path.symlink_to(here)
                elif mode == _LINK:
                    path.symlink_to(os.fsdecode(_read_object(objects.stdin, objects.stdout, object_id)))
                elif name not in edited and here.is_file():
                    shutil.copy(here, path)
                else:
                    path.write_bytes(_read_object(objects.stdin, objects.stdout, object_id))
                    path.chmod(int(mode[-3:], 8))

    def _resolve(self, ref: str) -> str | None:
        return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def _names(self, *arguments: str) -> list[str]:
        if (output := self._ask(*arguments)) is None:
            raise DiagnosticError(Code.USAGE, f"`git {' '.join(arguments)}` failed in `{self.root}`")
        return [name for name in output.split("\0") if name]

    def _ask(self, *arguments: str) -> str | None:
        """None if git refuses."""
        with self._start(*arguments) as git:
            output, _ = git.communicate()
        return None if git.returncode else os.fsdecode(output).removesuffix("\n")

    def _start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        # A hook is given these, relative to a folder that we may not be in.
        env = {k: v for k, v in os.environ.items() if k not in ("GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_DIR")}
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        try:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                ["git", *arguments], cwd=self.root, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        except FileNotFoundError:
            raise DiagnosticError(Code.USAGE, "`git` is not on PATH") from None


class _Part(NamedTuple):
    """The files that one repository gives to a tree, where their paths start with `prefix`."""

    repository: Repository
    commit: str
    prefix: str
    entries: dict[str, str]


def _read_object(requests: IO[bytes], answers: IO[bytes], object_id: str) -> bytes:
    requests.write(f"{object_id}\n".encode())
    requests.flush()
    header = answers.readline().split()
    if len(header) != 3:
        raise DiagnosticError(Code.USAGE, f"the repository lacks the object {object_id}", hint="run `git fetch`")
    return answers.read(int(header[2]) + 1)[:-1]


def _remove(path: Path, top: Path) -> None:
    """With the folders below `top` that this leaves empty, since Python would import one as a package."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    for folder in path.parents:
        if folder == top or not folder.is_dir() or any(each.name != "__pycache__" for each in folder.iterdir()):
            return
        shutil.rmtree(folder)


def _unwritable(folder: Path, error: OSError) -> DiagnosticError:
    message = f"cannot write the earlier commit's files to `{folder}`: {error.strerror}"
    return DiagnosticError(Code.USAGE, message, hint="set COORDINATOR_HOME to a folder that can be written to")
