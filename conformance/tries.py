"""Plays the coordinator's part in one try, and judges what the host did."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

import grpc

from conformance import wire
from conformance.cases import PATIENCE_SECONDS, Mismatch, Spec, brief, demand, demand_same, same
from conformance.files import opened
from coordinator.hosts.local.process import HostProcess
from handler_sdk._protocol import host_pb2 as pb

Outbox = queue.SimpleQueue[pb.ExecuteRequest | None]


@dataclass
class Transcript:
    awaited: list[Spec]
    file_folder: str
    request_ids: set[int] = field(default_factory=set)
    log: bytearray = field(default_factory=bytearray)
    chunks: int = 0
    logged_before_last_request: int = 0
    cancelled: bool = False
    outcome: pb.Outcome | None = None
    status: str = ""


@contextlib.contextmanager
def open_try(host: HostProcess, spec: Spec) -> Iterator[tuple[Outbox, Iterator[pb.ExecuteResponse]]]:
    outbox: Outbox = queue.SimpleQueue()
    outbox.put(wire.start(spec))
    call = host.streams.stub.Execute(iter(outbox.get, None), timeout=PATIENCE_SECONDS)
    try:
        yield outbox, call
    finally:
        outbox.put(None)
        call.cancel()


def check_try(host: HostProcess, spec: Spec) -> Transcript:
    seen = _converse(host, spec)
    alternatives = spec["expect"] if isinstance(spec["expect"], list) else [spec["expect"]]
    problems = []
    for expected in alternatives:
        try:
            _check_ending(seen, expected)
        except Mismatch as problem:
            problems.append(str(problem))
    demand(len(problems) < len(alternatives), "; and ".join(problems))
    demand(not seen.awaited, f"the host never asked for {brief(seen.awaited)}")
    demand(seen.cancelled or "cancel_on_log" not in spec, "no log arrived while the handler ran")
    if "log" in spec:
        _check_log(seen, spec["log"])
    return seen


def _converse(host: HostProcess, spec: Spec) -> Transcript:
    seen = Transcript(list(spec.get("requests", [])), spec["file_folder"])
    with open_try(host, spec) as (outbox, responses):
        try:
            for response in responses:
                demand(seen.outcome is None, f"a `{response.WhichOneof('kind')}` followed the outcome")
                if response.HasField("outcome"):
                    seen.outcome = response.outcome
                elif response.HasField("request"):
                    _answer(response.request, seen, outbox)
                else:
                    seen.log += response.log
                    seen.chunks += 1
                    if "cancel_on_log" in spec and spec["cancel_on_log"].encode() in seen.log:
                        _cancel(seen, outbox)
        except grpc.RpcError as error:
            timed_out = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
            demand(not timed_out, f"the stream was still open after {PATIENCE_SECONDS} seconds")
            seen.status = f"{error.code().name}: {error.details()}"
    return seen


def _answer(request: pb.Request, seen: Transcript, outbox: Outbox) -> None:
    demand(request.id not in seen.request_ids, f"two requests have the id {request.id}")
    seen.request_ids.add(request.id)
    kind, content = wire.plain(request)
    content = opened(content, seen.file_folder)
    script = next((entry for entry in seen.awaited if kind in entry and same(content, entry[kind])), None)
    if script is None:
        demand(kind == "mask_secret", f"the host made an unexpected request, {kind} {brief(content)}")
        outbox.put(wire.reply(request, {}))
        return
    seen.awaited.remove(script)
    seen.logged_before_last_request = len(seen.log)
    if script.get("cancel"):
        _cancel(seen, outbox)
    else:
        reply = wire.reply(request, script.get("reply", {}))
        threading.Timer(script.get("delay", 0), outbox.put, [reply]).start()


def _cancel(seen: Transcript, outbox: Outbox) -> None:
    if not seen.cancelled:
        seen.cancelled = True
        outbox.put(wire.cancel())


def _check_ending(seen: Transcript, expected: Spec) -> None:
    outcome = seen.outcome
    if expected.get("ends") == "crash":
        demand(outcome is None or outcome.HasField("failure"), f"a crash ended in {_shown(outcome)}")
        return
    if outcome is None:
        raise Mismatch(f"the stream ended with no outcome ({seen.status or 'OK'})")
    demand(seen.cancelled or not seen.status, f"the outcome was followed by the status {seen.status}")
    if "value" in expected:
        demand(outcome.HasField("success"), f"expected success, got {_shown(outcome)}")
        result = opened(wire.decode(outcome.success.value or b"null"), seen.file_folder)
        demand_same("the result", result, expected["value"])
    elif "skip" in expected:
        demand(outcome.HasField("skip"), f"expected a skip, got {_shown(outcome)}")
        demand_same("the reason", outcome.skip.reason, expected["skip"])
    elif "failure" in expected:
        demand(outcome.HasField("failure"), f"expected a failure, got {_shown(outcome)}")
        _check_failure(outcome.failure, expected["failure"])
    else:
        demand_same("the case's `expect`", expected, {"ends": "outcome"})


def _check_failure(failure: pb.Failure, expected: Spec) -> None:
    message = brief(failure.message)
    if "retryable" in expected:
        demand_same(f"`retryable` of {message}", failure.retryable, expected["retryable"])
    refused = sorted(expected.get("arguments", []))
    demand_same(f"`arguments` of {message}", sorted(failure.arguments), refused)
    for text in expected.get("mentions", []):
        demand(text in failure.message, f"the message {message} does not mention {brief(text)}")
    demand(failure.traceback or not expected.get("traceback"), "the failure has no traceback")


def _check_log(seen: Transcript, expected: Spec) -> None:
    text = expected["text"].encode()
    what = f"the count of {brief(expected['text'])} in the log {brief(seen.log.decode(errors='replace'))}"
    demand_same(what, seen.log.count(text), expected.get("times", 1))
    limit = expected.get("max_chunks", seen.chunks)
    demand(seen.chunks <= limit, f"the log came in {seen.chunks} messages, more than {limit}")
    if expected.get("after_requests"):
        demand(text not in seen.log[: seen.logged_before_last_request], "the log came before the request")


def _shown(outcome: pb.Outcome | None) -> str:
    return brief(" ".join(str(outcome).split()))
