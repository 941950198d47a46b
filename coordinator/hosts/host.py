"""A host as the rest of the coordinator sees it, whatever its language and wherever its processes are."""

from typing import Protocol

from coordinator.hosts.execution import Execution
from coordinator.model.contract import Contract
from handler_sdk._protocol import host_pb2 as pb


class Host(Protocol):
    """`local.pool.LocalHost` has child processes, and `daemon.client.BorrowedHost` uses those of `serve`."""

    @property
    def contract(self) -> Contract:
        """What it offered when it started."""

    def execute(self, execution: Execution) -> pb.Outcome:
        """Run one exchange to its end."""
