"""Runs tries, in a process that the fork server forked or the front spawned."""

import contextlib
import functools
import gc
import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NoReturn

from handler_sdk import FailTask, SkipTask, _session
from handler_sdk._codec.functions import ArgumentsRefused, TypedFunction
from handler_sdk._codec.values import ValueRefused
from handler_sdk._host.lifeline import exit_with_group
from handler_sdk._host.messages import READY, Message, Preload, failure, skip
from handler_sdk._host.pipes import Pipe
from handler_sdk._host.runtime import cancelling, debugging, ending, libraries, tracebacks
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.program import Extension, Program
from handler_sdk._registry import HandlerId

_REHEARSALS = 20
_NEVER_AWAITABLE = (type(None), bool, int, float, str, list, dict)


def work(program: Program, front: Pipe, after_last_try: Callable[[], None] = lambda: None) -> NoReturn:
    cancelling.spare_children()
    was_used = False
    with contextlib.suppress(EOFError, OSError):
        while True:
            message = front.recv()
            if isinstance(message, Preload):
                libraries.preload(message)
            # Anything else is a reply that came too late for its try.
            elif "context" in message:
                was_used = True
                outcome = {"outcome": _run_try(program, front, message)}
                if message["is_last"]:
                    # The front kills this process as soon as it has the outcome.
                    after_last_try()
                    front.send(outcome)
                    exit_with_group()
                front.send(outcome)
                del outcome  # It may be large, and the next try may be long in coming.
    if was_used:
        ending.leave()
    # It is about to be killed, so an exit hook that it inherited, such as coverage.py's, would leave half a file.
    exit_with_group()


def rehearse() -> None:
    """Call handlers of our own, so that the imports and caches that any try needs are ready before the first.

    Python also rewrites code as it grows hot, and a fork would have to copy each page that it changed.
    """

    def sample(items: list[int], name: str) -> dict[str, int]:
        return {name: len(items)}

    def single(number: float) -> float:
        return number

    calls = {TypedFunction(sample): {"items": b"[1]", "name": b'"count"'}, TypedFunction(single): {"number": b"0.5"}}
    start = {"context": {"params": b"", "conf": b""}, "file_folder": "", "max_value_bytes": 0}
    for typed in [*calls] * _REHEARSALS:
        channel = Channel("", None, start)
        with contextlib.closing(channel), _session.activated(channel), contextlib.ExitStack() as stack:
            call_handler(typed, channel, dict(calls[typed]), stack)


def configure_logging() -> None:
    """Comes after importing, so that the user's own configuration, or Airflow's, is the one that holds."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")


def _run_try(program: Program, front: Pipe, start: Message) -> Message:
    os.environ[_session.PARENT_VARIABLE] = start["address"]
    channel = Channel(start["address"], front, start)
    try:
        if start["must_import"]:
            _import_for(program, channel, start)
            front.send(READY)
        program.importer.enter_archive_of(start["steps"])
    except Exception as error:
        channel.close()
        return failure(f"the task's code could not be loaded: {tracebacks.summarise(error)}", retryable=True)
    earlier = [] if start["is_last"] else ending.already_running()
    pause_timeout = functools.partial(_pause_timeout, channel, start)
    with contextlib.closing(channel), _session.activated(channel), contextlib.ExitStack() as stack:
        if debugging.is_editor_attached():
            debugging.suspend_timeouts(pause_timeout)
        outcome = _outcome(program, channel, start, stack)
        loss = ending.end_process(pause_timeout) if start["is_last"] else ending.end_shared_try(earlier, pause_timeout)
    if loss and "success" in outcome:
        return failure(f"a file that the task left open could not be written: {loss.strerror}", retryable=True)
    return outcome


def _import_for(program: Program, channel: Channel, start: Message) -> None:
    """Code at the top of the file gets the variables and connections of the run."""
    with contextlib.ExitStack() as stack:
        if start["current_values"] is not None:
            stack.enter_context(_environment(start["current_values"]))
            _with_extension(program, stack, lambda extension: extension.answering(channel))
        for step in start["steps"]:
            program.take(step)
    configure_logging()


@contextlib.contextmanager
def _environment(variables: dict[str, str | None]) -> Iterator[None]:
    def put(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})

    before = {name: os.environ.get(name) for name in variables}
    put(variables)
    try:
        yield
    finally:
        put(before)


def _with_extension(
    program: Program, stack: contextlib.ExitStack, block: Callable[[Extension], AbstractContextManager[None]]
) -> None:
    """Enter the block now or, since the user's code may be the first to import Airflow, when it does."""
    program.on_extension = lambda extension: stack.enter_context(block(extension))
    stack.callback(setattr, program, "on_extension", None)
    if program.extension:
        program.on_extension(program.extension)


def _pause_timeout(channel: Channel, start: Message) -> None:
    """For the rest of the try."""
    if start["may_pause"]:
        with contextlib.suppress(RuntimeError):
            channel.ask(pause_timeout=True)


def _outcome(program: Program, channel: Channel, start: Message, stack: contextlib.ExitStack) -> Message:
    pid = os.getpid()
    try:
        try:
            cancelling.allow()
            outcome = _run(program, channel, start, stack)
        finally:
            cancelling.forbid()
            debugging.end_session()
    except BaseException as error:
        if os.getpid() != pid:
            _exit_as_child(error)
        outcome = outcome_of(error)
    if os.getpid() != pid:
        _exit_as_child(SystemExit())
    return outcome


def _exit_as_child(error: BaseException) -> NoReturn:
    """A process that the task forked has left the task's function, and must not report on the try."""
    code = error.code if isinstance(error, SystemExit) else tracebacks.user_traceback(error)
    if not isinstance(code, int | None):
        print(code, file=sys.stderr)
        code = 1
    ending.flush_streams()
    os._exit(code or 0)


def _run(program: Program, channel: Channel, start: Message, stack: contextlib.ExitStack) -> Message:
    if start["extension"] and program.extension and not _import_failure(program, start):
        return program.extension.run(channel, start["extension"])
    if start["handler_name"]:
        wanted = HandlerId(handler_name=start["handler_name"])
    else:
        wanted = HandlerId(channel.facts["dag_id"], channel.facts["task_id"])
    if start["extension"] or wanted not in program.handlers:
        if reason := _import_failure(program, start):
            return failure(reason, retryable=True)
        return failure(f"this host has no handler for {wanted}", retryable=False)
    _with_extension(program, stack, lambda extension: extension.serving(channel))
    return call_handler(program.handlers[wanted], channel, start["arguments"], stack)


def _import_failure(program: Program, start: Message) -> str | None:
    """Why the try's file, which could be imported when the host started, cannot be now."""
    file = next(iter(start["steps"]), "")
    return f"{file} could not be imported again: {program.failures[file]}" if file in program.failures else None


def call_handler(
    typed: TypedFunction, channel: Channel, arguments: dict[str, bytes], stack: contextlib.ExitStack
) -> Message:
    """What the handler raises is raised. `stack` is closed when the try has ended."""
    try:
        bound = typed.bind(arguments)
    except ArgumentsRefused as error:
        return failure(str(error), retryable=False, arguments=error.names)
    arguments.clear()  # Their text may be large.
    try:
        result = typed.function(**bound)
        # Asking in general is slow in a fresh fork.
        if type(result) not in _NEVER_AWAITABLE and inspect.isawaitable(result):
            result = cancelling.run_async(result)
    except Exception as error:
        debugging.inspect_failure(error)
        raise
    finally:
        # The collector would close an abandoned file from the inside out, and so drop what its buffer holds.
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
    try:
        return {"success": {"value": channel.within_limit(typed.result.encode(result))}}
    except ValueRefused as error:
        return failure(f"the result of `{typed.name}` is refused: {error}", retryable=False)


def outcome_of(error: BaseException) -> Message:
    # By name, because Airflow's exceptions mean the same as ours and Airflow may not be installed.
    names = {cls.__name__ for cls in type(error).__mro__}
    if isinstance(error, SkipTask) or "AirflowSkipException" in names:
        return skip(str(error))
    retryable = not (isinstance(error, FailTask) or names & {"AirflowFailException", "BdbQuit"})
    return failure(tracebacks.summarise(error), retryable=retryable, traceback=tracebacks.user_traceback(error))
