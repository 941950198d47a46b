"""Stand-ins for tasks, with which a test runs a Dag without running all of it."""

import inspect
import json
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from coordinator.checks.literals import violations
from coordinator.hosts.execution import Execution, failed
from coordinator.model import payload
from coordinator.model.contract import Contract, Handler, HandlerId, Schema, Signature
from coordinator.model.dag import Kind, Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.masking import USUAL_NAMES, Masker
from coordinator.model.run import StoredFake
from coordinator.workspace.checked import CheckedDag
from handler_sdk import FailTask, SkipTask
from handler_sdk._protocol import host_pb2 as pb

_SKIPS = {SkipTask.__name__, "AirflowSkipException"}
_FINAL_FAILURES = {FailTask.__name__, "AirflowFailException"}


class Fake(msgspec.Struct, frozen=True):
    """A `Host` for one task. `given` is its result, a function of its arguments, an exception or a `StoredFake`."""

    task: Task
    given: Any
    returns: Schema
    contract: Contract = Contract()

    def execute(self, execution: Execution) -> pb.Outcome:
        return self.outcome(execution.arguments, execution.start.file_folder)

    def outcome(self, arguments: Mapping[str, bytes], file_folder: str) -> pb.Outcome:
        if ending := self._fixed_ending():
            return ending
        try:
            value = _call(self.given, arguments) if callable(self.given) else self.given
        except Exception as error:
            return _outcome_of(error)
        try:
            return pb.Outcome(success=pb.Success(value=self._encoded(value, file_folder)))
        except ValueError as error:
            return failed(str(error), retryable=False)

    def outcome_as_text(self, arguments: Mapping[str, str], file_folder: str) -> pb.Outcome:
        """For an operator. Its files are already at local paths, which as text nothing on the way converts."""
        outcome = self.outcome({name: text.encode() for name, text in arguments.items()}, file_folder)
        if outcome.HasField("success"):
            outcome.success.value = payload.dump(outcome.success.value.decode())
        return outcome

    def fault(self) -> str | None:
        """What is known to be wrong with it before the run."""
        try:
            self._fixed_result()
        except ValueError as error:
            return str(error)
        return None

    def as_stored(self, masker: Masker) -> StoredFake:
        """A function cannot be stored, and nor is a result that holds a file or a secret."""
        if ending := self._fixed_ending():
            if ending.HasField("skip"):
                return StoredFake("skip", masker.mask(ending.skip.reason))
            return StoredFake("failure", masker.mask(ending.failure.message), ending.failure.retryable)
        text = self._fixed_result()
        if text is None or payload.may_hold_files(text) or masker.mask_json("", text) is not text:
            return StoredFake("unstored")
        return StoredFake("result", text.decode())

    def _fixed_ending(self) -> pb.Outcome | None:
        """The outcome of one that skips or fails."""
        match self.given:
            case StoredFake("skip", reason):
                return pb.Outcome(skip=pb.Skip(reason=reason))
            case StoredFake("failure", message, retryable):
                return failed(message, retryable=retryable)
            case error if _is_exception(error):
                return _outcome_of(error() if isinstance(error, type) else error)
        return None

    def _fixed_result(self) -> bytes | None:
        """The JSON of one that is a result. Raises ValueError if it cannot be one."""
        if callable(self.given) or self._fixed_ending():
            return None
        with tempfile.TemporaryDirectory(prefix="coordinator-") as folder:
            return self._encoded(self.given, folder)

    def _encoded(self, value: Any, file_folder: str) -> bytes:
        # Imported late, because it brings pydantic.
        from handler_sdk._extension import encode, store_files

        what = f"the fake of `{self.task.task_id}`"
        try:
            text = value.text.encode() if isinstance(value, StoredFake) else encode(store_files(value, file_folder))
        except ValueError as error:
            raise ValueError(f"{what} cannot be a result: {error}") from None
        for violation in violations("result", json.loads(text), self.returns, USUAL_NAMES):
            if violation.is_certain:
                problem = f"`result{violation.steps}` {violation.problem}"
                raise ValueError(f"{what} does not fit what the task declares: {problem}")
        return text


class Fakes:
    """The fakes of one run, by task id."""

    def __init__(self, checked: CheckedDag, given: Mapping[str, Any]) -> None:
        self._checked = checked
        tasks = (task for task in checked.dag.tasks.values() if task.task_id in given)
        self.by_task = {task.task_id: Fake(task, given[task.task_id], self._returns(task)) for task in tasks}

    def errors(self) -> Iterator[Diagnostic]:
        dag = self._checked.dag
        for task_id, fake in self.by_task.items():
            if isinstance(fake.given, StoredFake) and fake.given.kind == "unstored":
                message = f"`{task_id}` is faked in this run, by a function or a result that could not be stored"
                hint = "give its fake again, or start a new run"
                yield Diagnostic(Code.MISSING_FAKE, message, None, hint, dag.dag_id, task_id)
            elif fault := fake.fault():
                yield Diagnostic(Code.TYPE_MISMATCH, fault, fake.task.location, None, dag.dag_id, task_id)

    def real_part(self) -> CheckedDag:
        """The Dag without the handlers that are faked, whose hosts then need not start."""
        return self._checked.with_stubs({*self._checked.handlers, *self._checked.doubts} - self.by_task.keys())

    def with_stand_ins(self) -> CheckedDag:
        """The Dag in which each faked stub has a handler, even if none is written yet. An empty task becomes one."""
        dag = self._checked.dag
        stubs = {
            i: replace(f.task, kind=Kind.STUB) for i, f in self.by_task.items() if f.task.kind is not Kind.OPERATOR
        }
        if not stubs:
            return self._checked
        made_up = {task_id: self._made_up_handler(stub) for task_id, stub in stubs.items()}
        return replace(
            self._checked, dag=replace(dag, tasks=dag.tasks | stubs), handlers=made_up | self._checked.handlers
        )

    def _returns(self, task: Task) -> Schema:
        handler = self._checked.handlers.get(task.task_id)
        if handler and handler.signature.returns is not True:
            return handler.signature.returns
        return task.declared.returns if task.declared else True

    def _made_up_handler(self, stub: Task) -> Handler:
        declared = stub.declared.parameters.values() if stub.declared else ()
        # All required, so that it is sent the stub's defaults.
        signature = Signature(stub.task_id, {p.name: replace(p, required=True) for p in declared}, True)
        handler_id = HandlerId(self._checked.dag.dag_id, stub.task_id)
        return Handler(handler_id, signature, stub.location, "fake", self._checked.bundle.name)


def _is_exception(value: Any) -> bool:
    return isinstance(value, BaseException) or (isinstance(value, type) and issubclass(value, BaseException))


def _call(function: Callable[..., Any], arguments: Mapping[str, bytes]) -> Any:
    """It gets the arguments that it names, as the types that it names, and with `**kwargs` the rest as JSON."""
    from handler_sdk._extension import TypedFunction, open_files

    parameters = inspect.signature(function).parameters
    named = {name: text for name, text in arguments.items() if name in parameters}
    takes_the_rest = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    rest = {n: open_files(json.loads(text)) for n, text in arguments.items() if takes_the_rest and n not in named}
    return function(**TypedFunction(function).bind(named), **rest)


def _outcome_of(error: BaseException) -> pb.Outcome:
    names = {cls.__name__ for cls in type(error).__mro__}
    if names & _SKIPS:
        return pb.Outcome(skip=pb.Skip(reason=str(error)))
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if frame.filename != __file__]
    summary = "".join(shown.format_exception_only()).strip()
    return failed(
        summary, retryable=not names & _FINAL_FAILURES, traceback="".join(shown.format()) if shown.stack else ""
    )
