"""The one path of every try, locally and on Airflow: prepare its start, answer its requests, judge its outcome."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any, Protocol

from coordinator.hosts import airflow_messages
from coordinator.hosts.execution import Execution, Timeout, failed
from coordinator.hosts.file_transfer import FileStore, FileTransfer
from coordinator.hosts.host import Host
from coordinator.hosts.table_columns import require_columns
from coordinator.model import payload
from coordinator.model.connection import Connection
from coordinator.model.contract import Handler, Signature
from coordinator.model.limits import Limits
from coordinator.model.masking import Masker
from coordinator.model.payload import Payload
from handler_sdk._protocol import host_pb2 as pb


class Services(Protocol):
    """What differs between a local run and Airflow. A getter gives None for what does not exist.

    Whatever a method raises is raised in the handler that asked.
    """

    @property
    def masker(self) -> Masker: ...

    @property
    def files(self) -> FileStore: ...

    def log(self, chunk: bytes) -> None: ...

    def get_variable(self, key: str) -> str | None: ...

    def get_connection(self, conn_id: str) -> Connection | None: ...

    def get_xcom(self, task_id: str, key: str, map_index: int | None) -> bytes | None: ...

    def set_xcom(self, key: str, value: bytes) -> None: ...

    def mask_secret(self, secret: str) -> None: ...

    def answer_airflow(self, question: airflow_messages.Question) -> bytes | None:
        """For Airflow's own code in a Python host."""


def connection_reply(connection: Connection) -> pb.Reply:
    parts: dict[str, Any] = asdict(connection) | {"extra": payload.dump(connection.extra)}
    return pb.Reply(connection=pb.Connection(**parts))


class Dispatch:
    """Sends one try to its hosts. The outcomes that it gives are within the limits, and hold no secrets."""

    def __init__(self, services: Services, limits: Limits) -> None:
        self._services = services
        self._limits = limits
        self._files = FileTransfer(services.files)
        self._execution: Execution | None = None
        self._cancel_reason: str | None = None
        self._may_ask_airflow = False

    def cancel(self, reason: str) -> None:
        """End what is running, and whatever would be started later. Any thread may call it."""
        self._cancel_reason = reason
        if execution := self._execution:
            execution.cancel(reason)

    def call_handler(
        self,
        host: Host,
        handler: Handler,
        context: pb.Context,
        arguments: dict[str, Payload],
        timeout: Timeout | None = None,
    ) -> pb.Outcome:
        """It empties `arguments`, which may be large, so that nobody holds them while the handler runs."""
        start = self._start(context)
        if handler.id.dag_id is None:
            start.handler_name = handler.id.name
        signature = handler.signature
        texts, producers = {}, {name: argument.producer for name, argument in arguments.items()}
        for name in producers:
            try:
                texts[name] = self._files.to_host(self._within_limits(arguments.pop(name).text))
                if parameter := signature.parameters.get(name):
                    require_columns(texts[name], parameter.schema, signature.name)
            except (ValueError, OSError) as error:
                return self._judged(_refused(f"the argument `{name}`", error, [name]), producers)
        self._may_ask_airflow = handler.language == "python"
        return self._judged(self._execute(host, start, timeout, texts), producers, signature)

    def run_job(
        self, host: Host, context: pb.Context, job: airflow_messages.Job, timeout: Timeout | None = None
    ) -> pb.Outcome:
        """Have Airflow's own code, in a Python host, run an operator or a callback."""
        start = self._start(context)
        start.extension = airflow_messages.encode(job)
        self._may_ask_airflow = True
        return self._judged(self._execute(host, start, timeout, {}), {})

    def _start(self, context: pb.Context) -> pb.Start:
        return pb.Start(context=context, max_value_bytes=self._limits.max_value_bytes, file_folder=self._files.folder)

    def _execute(self, host: Host, start: pb.Start, timeout: Timeout | None, texts: dict[str, bytes]) -> pb.Outcome:
        execution = self._execution = Execution(start, self._services.log, self._answer, timeout, texts)
        if self._cancel_reason:
            execution.cancel(self._cancel_reason)
        try:
            return host.execute(execution)
        finally:
            self._execution = None

    def _judged(
        self, outcome: pb.Outcome, producers: Mapping[str, str | None], signature: Signature | None = None
    ) -> pb.Outcome:
        mask = self._services.masker.mask
        if outcome.HasField("success"):
            try:
                sent = outcome.success.value
                self._within_limits(sent)
                if signature:
                    require_columns(sent, signature.returns, signature.name)
                received = self._files.from_host(sent)
                return outcome if received is sent else pb.Outcome(success=pb.Success(value=received))
            except (ValueError, OSError) as error:
                outcome = _refused("the result", error, [])
        if outcome.HasField("skip"):
            return pb.Outcome(skip=pb.Skip(reason=mask(outcome.skip.reason)))
        failure, lines = outcome.failure, [outcome.failure.message]
        for name in failure.arguments:
            if producer := producers.get(name):
                lines.append(f"`{name}` comes from the task `{producer}`")
        return failed(mask("\n".join(lines)), retryable=failure.retryable, traceback=mask(failure.traceback))

    def _within_limits(self, text: bytes) -> bytes:
        if problem := payload.over_limit(text, self._limits):
            raise ValueError(problem)
        return text

    def _answer(self, request: pb.Request) -> pb.Reply:
        try:
            return self._serve(request)
        except Exception as error:
            return pb.Reply(error=self._services.masker.mask(str(error) or type(error).__name__))

    def _serve(self, request: pb.Request) -> pb.Reply:
        services = self._services
        match request.WhichOneof("kind"):
            case "get_variable":
                if (text := services.get_variable(request.get_variable)) is not None:
                    services.masker.add_variable(request.get_variable, text)
                    return pb.Reply(variable=text)
            case "get_connection":
                if connection := services.get_connection(request.get_connection):
                    services.masker.add_connection(connection)
                    return connection_reply(connection)
            case "get_xcom":
                wanted = request.get_xcom
                map_index = wanted.map_index if wanted.HasField("map_index") else None
                return self._value_reply(services.get_xcom(wanted.task_id, wanted.key, map_index))
            case "set_xcom":
                self._set_xcom(request.set_xcom.key, request.set_xcom.value or payload.NULL)
            case "mask_secret":
                services.masker.add(request.mask_secret)
                services.mask_secret(request.mask_secret)
            case "extension" if self._may_ask_airflow:
                return self._value_reply(services.answer_airflow(airflow_messages.decode_question(request.extension)))
            case _:
                raise ValueError("this coordinator does not know that request")
        return pb.Reply()

    def _value_reply(self, text: bytes | None) -> pb.Reply:
        with _completing("the XCom"):
            return pb.Reply(value=text and self._files.to_host(text))

    def _set_xcom(self, key: str, text: bytes) -> None:
        with _completing(f"the XCom `{key}`"):
            text = self._files.from_host(self._within_limits(text))
        self._services.set_xcom(key, text)


def with_defaults(handler: Handler, defaults: Mapping[str, str], given: Mapping[str, Payload]) -> dict[str, Payload]:
    """A try's arguments: those that are given, and those of the stub's defaults that the handler needs."""
    return {name: Payload(text.encode()) for name, text in handler.needed_defaults(defaults).items()} | dict(given)


def _refused(what: str, error: ValueError | OSError, arguments: list[str]) -> pb.Outcome:
    """A value that is wrong stays wrong, but a store that cannot be reached may come back."""
    is_passing = isinstance(error, OSError)
    problem = f"has a file that cannot be passed on: {error}" if is_passing else str(error)
    return pb.Outcome(failure=pb.Failure(message=f"{what} {problem}", retryable=is_passing, arguments=arguments))


@contextlib.contextmanager
def _completing(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(_refused(what, error, []).failure.message) from None
