"""Judges how a host starts by hand, and how it ends when its coordinator dies."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import grpc

from conformance import wire
from conformance.cases import PATIENCE_SECONDS, Mismatch, brief, demand, demand_same
from conformance.tries import open_try
from coordinator.hosts.local.process import HostProcess
from coordinator.readers.host_manifest import Manifest

_EXIT_SECONDS = 10


def check_start_without_socket(manifest: Manifest) -> None:
    env = os.environ | manifest.env
    env.pop("TASK_COORDINATOR_SOCKET", None)
    try:
        result = subprocess.run(
            manifest.command,
            cwd=manifest.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Mismatch(f"the host was still running after {PATIENCE_SECONDS} seconds") from None
    demand_same("the exit status", result.returncode, 2)
    demand(b"coordinator" in result.stdout.lower(), f"{brief(result.stdout)} does not say what the host is")


def check_idle_orphan(host: HostProcess) -> None:
    assert host.process.stdin
    # Not `close`: the pipe must look open to `HostProcess.stop`, which still has to end a host that fails.
    with Path(os.devnull).open("wb") as null:
        os.dup2(null.fileno(), host.process.stdin.fileno(), inheritable=False)
    _await(lambda: not host.alive, "the host is still running")
    _await(lambda: not host.socket.exists(), "the socket is still there")
    _await(lambda: not host.socket.parent.exists(), "the socket's folder is still there")


def check_busy_orphan(host: HostProcess) -> None:
    with open_try(host, {"execute": "start_child"}) as (outbox, responses):
        try:
            request = next(response.request for response in responses if response.HasField("request"))
        except (StopIteration, grpc.RpcError):
            raise Mismatch("`start_child` set no XCom") from None
        child = wire.decode(request.set_xcom.value)
        demand(isinstance(child, int) and _is_sleeping(child), f"{brief(child)} is not the id of `sleep 600`")
        outbox.put(wire.reply(request, {}))
        try:
            check_idle_orphan(host)
            _await(lambda: not _is_sleeping(child), "the handler's child process is still running")
        finally:
            with contextlib.suppress(ProcessLookupError):
                if _is_sleeping(child):
                    os.kill(child, signal.SIGKILL)


def _is_sleeping(pid: int) -> bool:
    """Signal 0 would also find a zombie, which in a container may never be collected."""
    if sys.platform == "linux":
        try:
            return Path(f"/proc/{pid}/cmdline").read_bytes().endswith(b"sleep\x00600\x00")
        except OSError:
            return False
    listing = subprocess.run(["ps", "-o", "args=", "-p", str(pid)], capture_output=True, check=False)
    return listing.stdout.strip().endswith(b"sleep 600")


def _await(condition: Callable[[], bool], problem: str) -> None:
    deadline = time.monotonic() + _EXIT_SECONDS
    while not condition():
        demand(time.monotonic() < deadline, f"{problem} {_EXIT_SECONDS} seconds after its input closed")
        time.sleep(0.02)
