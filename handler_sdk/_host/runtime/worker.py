"""Runs tries, in a process that the fork server forked or the front spawned."""

import atexit
import contextlib
import inspect
import os
import signal
import sys
import threading
from collections.abc import Awaitable
from types import FrameType
from typing import Any, NoReturn

from handler_sdk import FailTask, SkipTask, _session
from handler_sdk._codec.functions import ArgumentsRefused
from handler_sdk._codec.values import ValueRefused
from handler_sdk._host.messages import Message, failure, skip
from handler_sdk._host.pipes import Pipe
from handler_sdk._host.runtime import tracebacks
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.program import Program
from handler_sdk._registry import HandlerId


class Cancelled(BaseException):
    """Raised in a handler whose try was cancelled, so that its `finally` blocks run."""


def work(program: Program, front: Pipe) -> NoReturn:
    pid = os.getpid()
    with contextlib.suppress(EOFError, OSError):
        while True:
            start = front.recv()
            if "context" not in start:
                continue
            outcome = _run(program, Channel(front, start), start)
            if os.getpid() != pid:
                os._exit(0)
            if start["is_last"]:
                finish()
            else:
                flush()
            front.send({"outcome": outcome})
            if start["is_last"]:
                os._exit(0)
    finish()
    os._exit(0)


def finish() -> None:
    """What a normal exit does, without the slow teardown. A success is reported only after this."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    flush()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]


def _run(program: Program, channel: Channel, start: Message) -> Message:
    signal.signal(signal.SIGTERM, _cancel)
    try:
        with _session.activated(channel):
            if program.extension is None:
                return _call(program, channel, start)
            if start["extension"]:
                return program.extension.run(channel, start["extension"])
            with program.extension.serving(channel):
                return _call(program, channel, start)
    except BaseException as error:
        return outcome_of(error)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _call(program: Program, channel: Channel, start: Message) -> Message:
    if start["handler_name"]:
        wanted = HandlerId(handler_name=start["handler_name"])
    else:
        wanted = HandlerId(channel.facts["dag_id"], channel.facts["task_id"])
    if wanted not in program.handlers:
        return failure(f"this host has no handler for {wanted}", retryable=False)
    typed = program.handlers[wanted]
    try:
        bound = typed.bind(start["arguments"])
    except ArgumentsRefused as error:
        return failure(str(error), retryable=False, arguments=error.names)
    result = typed.function(**bound)
    if inspect.isawaitable(result):
        result = _wait_for(result)
    try:
        return {"success": {"value": channel.within_limit(typed.result.encode(result))}}
    except ValueRefused as error:
        return failure(f"the result of `{typed.name}` is refused: {error}", retryable=False)


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    import asyncio

    async def main() -> Any:
        task = asyncio.ensure_future(awaitable)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        return await task

    return asyncio.run(main())


def outcome_of(error: BaseException) -> Message:
    # By name, because Airflow's exceptions mean the same as ours and Airflow may not be installed.
    names = {cls.__name__ for cls in type(error).__mro__}
    if isinstance(error, SkipTask) or "AirflowSkipException" in names:
        return skip(str(error))
    retryable = not (isinstance(error, FailTask) or "AirflowFailException" in names)
    return failure(tracebacks.summarise(error), retryable=retryable, traceback=tracebacks.user_traceback(error))


def _cancel(number: int, frame: FrameType | None) -> None:
    raise Cancelled("the try was cancelled")
