"""Fetches, builds and loads the commits of a bundle on this node."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from airflow.sdk.exceptions import AirflowException, AirflowTaskTimeout

from coordinator.airflow.compat import core, git_bundles
from coordinator.airflow.plugin.releases.store import LONGEST_TEXT, Commit, Release
from coordinator.airflow.plugin.settings import Deployment, Folder, client
from coordinator.hosts.daemon.client import Description, Unreachable, ask_status, tell
from coordinator.hosts.daemon.framing import Following, Released
from coordinator.model.contract import HandlerId
from coordinator.readers.config.environment import masker_for
from coordinator.render.diagnostics import Renderer

_FETCH_SECONDS = 120.0
_LONGEST_PAUSE = 30.0
_GRACE_SECONDS = 2.0


class FetchError(AirflowException):
    """A bundle could not be brought to this node. A later try may fare better."""


class TimeIsUp(Exception):
    """The deadline of a parse has passed."""


class Superseded(Exception):
    """The commit that was being built is no longer the one that is wanted."""


class Loaded(NamedTuple):
    """What a commit gave on this node."""

    description: Description
    release: Release
    errors: str
    """For people to read, without secrets."""


class _OwnChoice(msgspec.Struct):
    """`coordinator_built.json`, in which version 0.1 kept the commit that this node had chosen for itself."""

    format: int
    good: Commit
    handlers: tuple[HandlerId, ...]
    faults: tuple[str, ...]
    looked_at: float


class Commits:
    """One bundle on this node. Whatever fetches raises `FetchError`, and whatever waits may raise `TimeIsUp`."""

    def __init__(self, name: str, deployment: Deployment, say: Callable[[str], None]) -> None:
        self.name = name
        self.deadline = math.inf
        """By the monotonic clock."""
        self._deployment = deployment
        self._say = say
        self._bundle = deployment.bundles.get_bundle(name)
        self._own_choice = Path(self._bundle.base_dir, "coordinator_built.json")
        self.has_versions: bool = self._bundle.supports_versioning
        self.pause: float = max(min(self._bundle.refresh_interval, _LONGEST_PAUSE), 1.0)
        """The seconds between two looks for a push."""

    def newest(self) -> str:
        bundle = self._deployment.bundles.get_bundle(self.name)
        self._initialize(bundle)
        return str(core.unpack_bundle_version(bundle.get_current_version(), bundle)[0])

    def folder(self, version: str | None) -> Folder:
        """The bundle on this node's disk. A commit that is there needs no remote, and no lock that a fetch may hold."""
        bundle = self._deployment.bundles.get_bundle(self.name, version)
        if version is None:
            self._initialize(bundle)
            return Folder(self.name, bundle.path)
        is_whole = Path(self._bundle.base_dir, "coordinator_fetched", version)
        if not bundle.path.is_dir():
            with contextlib.suppress(OSError):
                is_whole.unlink()
            self._initialize(bundle)
        elif is_whole.exists():
            return Folder(self.name, bundle.path, version)
        elif not ((own := self.own_choice()) and own.commit == version):
            self._initialize(bundle)
        with contextlib.suppress(OSError):
            is_whole.parent.mkdir(parents=True, exist_ok=True)
            is_whole.touch()
        return Folder(self.name, bundle.path, version)

    def load(self, version: str, *, starts_all: bool, while_waiting: Callable[[], None] = lambda: None) -> Loaded:
        with core.BundleVersionLock(self.name, version):
            folder = self.folder(version)
            described = describe(
                folder, self._deployment, self._say, self.deadline, starts_all=starts_all, while_waiting=while_waiting
            )
        errors = [diagnostic for diagnostic in described.contract.diagnostics if diagnostic.is_error]
        faults = {f"{error.code} {(error.file or '').removeprefix(str(folder.path))}" for error in errors}
        handlers = tuple(handler.id for handler in described.contract.handlers)
        text = Renderer(masker_for()).as_plain_text(errors).replace(f"{folder.path}/", "")[:LONGEST_TEXT]
        return Loaded(described, Release(version, time.time(), tuple(sorted(faults)), handlers), text)

    def load_newest(self, version: str, *, starts_all: bool, at_each_look: Callable[[], None]) -> Loaded:
        """As `load`, but a newer push cancels the build and raises `Superseded`. `at_each_look` may raise, too."""
        look_at = time.monotonic() + self.pause

        def look_for_a_push() -> None:
            nonlocal look_at
            if time.monotonic() >= look_at:
                at_each_look()
                if self.has_moved_on_from(version):
                    raise Superseded
                look_at = time.monotonic() + self.pause

        try:
            return self.load(version, starts_all=starts_all, while_waiting=look_for_a_push)
        except Superseded:
            self.discard(version)
            raise

    def has_moved_on_from(self, version: str) -> bool:
        """False if that cannot be told."""
        with contextlib.suppress(FetchError):
            return self.newest() != version
        return False

    def discard(self, version: str) -> None:
        """Stop the commit's builds and hosts, and forget what they gave."""
        folder = Folder(self.name, self._deployment.bundles.get_bundle(self.name, version).path, version)
        client.discard(self._deployment.socket, self._deployment.reference(folder))

    def count_between(self, older: str, newer: str) -> int | None:
        """How many commits the newer has that the older lacks. None if this node cannot tell."""
        return git_bundles.count_commits(self._bundle, older, newer)

    def full_name(self, name: str) -> str | None:
        """The commit that a tag, a branch or the start of an id stands for, as of the last fetch."""
        return git_bundles.resolve(self._bundle, name)

    def following(self) -> Following | None:
        """How far this node's `serve` has got with the newest commit, unless it is not keeping up."""
        with contextlib.suppress(Unreachable):
            found = ask_status(self._deployment.socket).following.get(self.name)
            if found and found.state != "unfetched" and time.time() - found.reported_at < 3 * _LONGEST_PAUSE:
                return found
        return None

    def tell_serve(self, news: Following | Released) -> None:
        tell(self._deployment.socket, news)

    def own_choice(self) -> Release | None:
        """The commit that this node had found good before the deployment had releases."""
        try:
            own = msgspec.json.decode(self._own_choice.read_bytes(), type=_OwnChoice)
        except (OSError, msgspec.DecodeError):
            return None
        return Release(own.good, own.looked_at, own.faults, own.handlers) if own.format == 1 else None

    def forget_own_choice(self) -> None:
        """It only grows older, and would come back if the Variable were deleted."""
        with contextlib.suppress(OSError):
            self._own_choice.unlink()

    @contextlib.contextmanager
    def half_the_time(self) -> Iterator[None]:
        """Within this block, only half of the time that is left may be used."""
        deadline = self.deadline
        self.deadline = (time.monotonic() + deadline) / 2
        try:
            yield
        finally:
            self.deadline = deadline

    def _initialize(self, bundle: Any) -> None:
        if (seconds := min(self.deadline - time.monotonic(), _FETCH_SECONDS)) <= 0:
            raise TimeIsUp
        try:
            with core.timeout(seconds):
                git_bundles.initialize(bundle)
        except AirflowTaskTimeout:
            raise FetchError(f"fetching `{self.name}` was given up after {seconds:.0f} s") from None
        except Exception as error:
            cause = masker_for().mask(str(error.__cause__ or error).strip())
            raise FetchError(f"fetching `{self.name}` failed: {cause}") from None


def describe(
    folder: Folder,
    deployment: Deployment,
    say: Callable[[str], None],
    deadline: float,
    *,
    starts_all: bool = False,
    while_waiting: Callable[[], None] = lambda: None,
) -> Description:
    """As `Client.describe`, but it raises `TimeIsUp`."""

    def wait() -> None:
        if time.monotonic() > deadline:
            raise TimeIsUp
        while_waiting()

    reference = deployment.reference(folder)
    ask = functools.partial(
        client.describe, deployment.socket, reference, say, starts_all=starts_all, while_waiting=wait
    )
    if deadline == math.inf:
        return ask()
    try:
        # The timer is the last resort, since it could cut short a request to Airflow, and leave its reply to the next.
        with core.timeout(max(deadline - time.monotonic(), 0) + _GRACE_SECONDS):
            return ask()
    except AirflowTaskTimeout:
        raise TimeIsUp from None


def retry_pause(build_seconds: float) -> float:
    """How long a broken commit is left alone. Its fault may pass: a registry comes back, or a build is published."""
    return min(max(20 * build_seconds, 60.0), max(4 * build_seconds, 300.0))
