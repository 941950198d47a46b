"""The least that an isolated task over gRPC can cost: a bare fork, and one stream to a server that does nothing."""

import os
import queue
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

from benchmarks.harness import REPOSITORY, scratch
from coordinator.hosts.local.streams import open_channel
from handler_sdk._protocol import host_pb2 as pb
from handler_sdk._protocol.host_pb2_grpc import HostServicer, HostStub, add_HostServicer_to_server

_ROUNDS = 1000
_FORKS = f"""
import gc, os, time
import handler_sdk._host.runtime.fork_server
gc.freeze()
began = time.perf_counter()
for _ in range({_ROUNDS}):
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
print((time.perf_counter() - began) / {_ROUNDS})
"""


def fork_seconds() -> float:
    """Of an interpreter that has loaded the SDK, with a child that exits at once."""
    return float(subprocess.check_output([sys.executable, "-c", _FORKS]))


def stream_seconds() -> float:
    with scratch() as folder:
        command = [sys.executable, "-m", "benchmarks.floor", str(folder / "socket")]
        with (
            subprocess.Popen(command, cwd=REPOSITORY, stdin=subprocess.PIPE),
            open_channel(folder / "socket") as channel,
        ):
            return seconds_per_call(HostStub(channel), pb.ExecuteRequest(start=pb.Start()), _ROUNDS)


def seconds_per_call(stub: HostStub, request: pb.ExecuteRequest, rounds: int) -> float:
    """The mean, after as many rounds of warming up."""
    times = []
    for _ in range(2 * rounds):
        began = time.perf_counter()
        # Our side stays open until the outcome, since a host takes an early end for a cancel.
        outbox: queue.SimpleQueue[pb.ExecuteRequest | None] = queue.SimpleQueue()
        outbox.put(request)
        for response in stub.Execute(iter(outbox.get, None), wait_for_ready=True):
            assert response.outcome.HasField("success")
            outbox.put(None)
        times.append(time.perf_counter() - began)
    return statistics.fmean(times[rounds:])


class _Idle(HostServicer):
    def Execute(self, request_iterator: Iterator[pb.ExecuteRequest], context: object) -> Iterator[pb.ExecuteResponse]:
        next(request_iterator)
        yield pb.ExecuteResponse(outcome=pb.Outcome(success=pb.Success()))


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(2))
    add_HostServicer_to_server(_Idle(), server)
    server.add_insecure_port(f"unix:{sys.argv[1]}")
    server.start()
    sys.stdin.read()
    os._exit(0)
