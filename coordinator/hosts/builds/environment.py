"""The virtual environment that a manifest's `requirements` ask for. It is fetched, or else filled by uv."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from coordinator.hosts.builds import store
from coordinator.hosts.builds.job import BuildSettings, Job
from coordinator.hosts.builds.sources import committed_files, digest_of, hashes_by_name
from coordinator.readers.requirements import Requirements

SDK_REQUIREMENT = "pydantic>=2.11"
"""All that the SDK needs where handlers run. The host lends the SDK itself."""
_READY = ".ready"
_OF_THIS_MACHINE = re.compile(r"pyvenv\.cfg|lib64|bin|\.[^/]*|bin/(python[\d.]*t?|\U0001d70bthon|[aA]ctivate(\..*)?)")
"""What `venv` makes, which is therefore not published."""
_LEFT_BY_SETUPTOOLS = re.compile(r"(^|/)(build/(lib|bdist|temp)[^/]*|[^/]+\.egg-info)/")


@dataclass(frozen=True)
class Environment:
    requirements: Requirements
    base_python: str
    digest: str
    """Of the requirements' files. It does not depend on where they are, so all commits and bundles share it."""
    folder: Path

    @classmethod
    def of(cls, requirements: Requirements, python: str | None, settings: BuildSettings) -> "Environment":
        base, top = python or sys.executable, requirements.file.parent
        packages = committed_files(requirements.packages, top)
        names = [
            *(os.path.relpath(file, top) for file in requirements.files),
            *(name for name, is_read in packages.items() if is_read and not _LEFT_BY_SETUPTOOLS.search(name)),
        ]
        digest = digest_of(hashes_by_name(names, top) | {"": SDK_REQUIREMENT})
        name = digest_of({digest: os.path.realpath(shutil.which(base) or base)})[:24]
        return cls(requirements, base, digest, settings.environments / name)

    @property
    def python(self) -> Path:
        return self.folder / "bin/python"

    def variables(self, path: str) -> dict[str, str]:
        """What activating it would set, so that a handler can run its libraries' programs."""
        return {"VIRTUAL_ENV": str(self.folder), "PATH": f"{self.python.parent}{os.pathsep}{path}"}


def ensure_installed(environment: Environment, job: Job) -> None:
    """Concurrent callers take turns. An environment that is ready is never changed, since hosts may be using it."""
    if _is_ready(environment):
        return
    folder = environment.folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with job.turn(folder.with_suffix(".lock")):
            if not _is_ready(environment):
                shutil.rmtree(folder, ignore_errors=True)
                _fetch_or_install(environment, job)
                if Environment.of(environment.requirements, environment.base_python, job.settings) != environment:
                    raise job.error("the requirements were edited while they were being installed")
                (folder / _READY).touch()
    except OSError as error:
        hint = "`[coordinator] environments_folder` chooses another place"
        raise job.error(f"cannot make an environment in `{folder.parent}`: {error.strerror}", hint) from None


def publish(environment: Environment, job: Job) -> store.Publication:
    """Put the installed libraries in the store, so that a node needs neither uv nor a package index."""
    folder = environment.folder
    names = (str(path.relative_to(folder)) for path in (*folder.iterdir(), *(folder / "bin").iterdir()))
    installed = [name for name in names if not _OF_THIS_MACHINE.fullmatch(name)]
    return store.publish(_key(environment, job), folder, installed, None, job)


def _is_ready(environment: Environment) -> bool:
    return all(map(os.path.exists, (environment.folder / _READY, environment.python)))


def _fetch_or_install(environment: Environment, job: Job) -> None:
    folder, file, problem = environment.folder, environment.requirements.file, None
    make = functools.partial(job.run, [environment.base_python, "-m", "venv", "--without-pip", str(folder)], Path("/"))
    if job.settings.store:
        try:
            store.fetch(_key(environment, job), folder, job)
        except store.Unavailable as error:
            problem = error
        else:
            make()
            job.announce(f"fetched the libraries of {file}")
            return
    with store.building(problem, job):
        job.announce(f"installing the libraries of {file}")
        make()
        # uv then writes scripts that find their interpreter beside them, wherever the environment is unpacked.
        with (folder / "pyvenv.cfg").open("a") as settings:
            settings.write("relocatable = true\n")
        with _without_leftovers(environment.requirements):
            _install(environment, job)


@contextlib.contextmanager
def _without_leftovers(requirements: Requirements) -> Iterator[None]:
    """setuptools leaves copies in a local package's folder. They would be loaded, and installed after a deletion."""

    def find() -> set[Path]:
        patterns = ("build", "*.egg-info", "src/*.egg-info")
        return {path for package in requirements.packages for each in patterns for path in package.glob(each)}

    before = find()
    try:
        yield
    finally:
        for path in find() - before:
            shutil.rmtree(path, ignore_errors=True)


def _install(environment: Environment, job: Job) -> None:
    requirements, folder = environment.requirements, environment.folder
    uv = shutil.which("uv") or shutil.which("uv", path=sysconfig.get_path("scripts"))
    if not uv:
        raise job.error("`requirements` needs uv, which is not on PATH", "install it, as with `pip install uv`")
    options = ["--quiet", "--color=never", "--no-python-downloads", "--compile-bytecode", f"--python={folder}"]
    if requirements.packages:
        # uv would notice an edit to a local package only in its `pyproject.toml`.
        options += ["--no-editable", "--refresh"]

    def run(*words: str) -> None:
        env = {"UV_PROJECT_ENVIRONMENT": str(folder), "UV_NO_WRAP": "1"}
        shown = " ".join(["uv", *(word.removeprefix(f"{folder}/") for word in words)])
        job.run([uv, *words, *options], requirements.file.parent, shown=shown, env=env)

    if not requirements.is_locked:
        run("pip", "install", "-r", requirements.file.name, SDK_REQUIREMENT)
        return
    locked = requirements.lock or requirements.file
    if locked.name == "uv.lock":
        run("sync", "--locked", "--no-default-groups", "--no-install-project")
    else:
        run("pip", "install", "-r", locked.name)
    from importlib import metadata

    # What the SDK needs is added without moving any locked version.
    installed = metadata.distributions(path=list(map(str, folder.glob("lib/*/site-packages"))))
    (folder / ".locked.txt").write_text("".join(f"{each.name}=={each.version}\n" for each in installed))
    run("pip", "install", "-c", str(folder / ".locked.txt"), SDK_REQUIREMENT)


def _key(environment: Environment, job: Job) -> str:
    tag = sys.implementation.cache_tag + sys.abiflags
    if environment.base_python != sys.executable:
        ask = [environment.base_python, "-c", "import sys; print(sys.implementation.cache_tag + sys.abiflags)"]
        tag = ""
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            tag = subprocess.check_output(ask, stdin=subprocess.DEVNULL, text=True, timeout=30).strip()
        if not tag:
            raise job.error(f"cannot run `{environment.base_python}`")
    return store.entry_key(tag, environment.digest)
