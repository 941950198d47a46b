"""Python host processes that are started before an edit, so that the answer to it need not wait for their libraries."""

import threading
from concurrent.futures import Future

from coordinator.hosts.local.process import HostError, HostProcess
from coordinator.hosts.local.spec import HostSpec, PythonHostSpec
from coordinator.model.limits import Limits


class Spares:
    """One for each way of starting a host. A spare has run none of the user's code, so it cannot be out of date."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, bool], _Spare] = {}
        self._is_closed = False

    def prepare(self, spec: PythonHostSpec) -> None:
        with self._lock:
            earlier = self._waiting.get(_role(spec))
            if self._is_closed or (earlier and earlier.suits(spec)):
                return
            try:
                self._waiting[_role(spec)] = _Spare(spec, self._limits)
            except HostError:
                # Starting the real host will say why.
                return
        if earlier:
            earlier.process.stop()

    def take(self, spec: HostSpec) -> HostProcess | None:
        """A process that has yet to be told what to load. The caller must stop it."""
        with self._lock:
            if not isinstance(spec, PythonHostSpec) or not (spare := self._waiting.get(_role(spec))):
                return None
            if not spare.suits(spec):
                return None
            del self._waiting[_role(spec)]
        if spare.stands_by.result() and spare.process.alive:
            return spare.process
        spare.process.stop()
        return None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            spares, self._waiting = self._waiting, {}
        for spare in spares.values():
            spare.process.stop()


class _Spare:
    def __init__(self, spec: PythonHostSpec, limits: Limits) -> None:
        self.process = HostProcess(spec.command, spec.directory, spec.start_env, on_airflow=spec.on_airflow)
        self.stands_by: Future[bool] = Future()
        self._spec = spec
        threading.Thread(target=self._stand_by, args=[limits], daemon=True).start()

    def suits(self, spec: PythonHostSpec) -> bool:
        return (spec.command, spec.directory, spec.env) == (self._spec.command, self._spec.directory, self._spec.env)

    def _stand_by(self, limits: Limits) -> None:
        is_ready = False
        try:
            self.process.describe(self._spec.describe_request(limits, standby=True), None)
            is_ready = True
        except HostError:
            pass
        finally:
            self.stands_by.set_result(is_ready)


def _role(spec: PythonHostSpec) -> tuple[str, bool]:
    """The host of a bundle's YAML operators needs other libraries than that of its files."""
    return spec.name, bool(spec.request)
