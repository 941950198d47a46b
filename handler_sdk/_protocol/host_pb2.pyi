from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DescribeRequest(_message.Message):
    __slots__ = ("files", "import_timeout_seconds", "isolation", "extension")
    FILES_FIELD_NUMBER: _ClassVar[int]
    IMPORT_TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ISOLATION_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    files: _containers.RepeatedScalarFieldContainer[str]
    import_timeout_seconds: float
    isolation: str
    extension: bytes
    def __init__(self, files: _Optional[_Iterable[str]] = ..., import_timeout_seconds: _Optional[float] = ..., isolation: _Optional[str] = ..., extension: _Optional[bytes] = ...) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("protocol_version", "language", "sdk", "handlers", "load_errors", "isolates_tries", "notices", "imported_files", "extension")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    SDK_FIELD_NUMBER: _ClassVar[int]
    HANDLERS_FIELD_NUMBER: _ClassVar[int]
    LOAD_ERRORS_FIELD_NUMBER: _ClassVar[int]
    ISOLATES_TRIES_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    IMPORTED_FILES_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    language: str
    sdk: str
    handlers: _containers.RepeatedCompositeFieldContainer[Handler]
    load_errors: _containers.RepeatedCompositeFieldContainer[LoadError]
    isolates_tries: bool
    notices: _containers.RepeatedScalarFieldContainer[str]
    imported_files: _containers.RepeatedScalarFieldContainer[str]
    extension: bytes
    def __init__(self, protocol_version: _Optional[int] = ..., language: _Optional[str] = ..., sdk: _Optional[str] = ..., handlers: _Optional[_Iterable[_Union[Handler, _Mapping]]] = ..., load_errors: _Optional[_Iterable[_Union[LoadError, _Mapping]]] = ..., isolates_tries: bool = ..., notices: _Optional[_Iterable[str]] = ..., imported_files: _Optional[_Iterable[str]] = ..., extension: _Optional[bytes] = ...) -> None: ...

class Handler(_message.Message):
    __slots__ = ("dag_id", "task_id", "name", "location", "parameters", "returns", "handler_name", "documentation", "loaded_by")
    DAG_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    RETURNS_FIELD_NUMBER: _ClassVar[int]
    HANDLER_NAME_FIELD_NUMBER: _ClassVar[int]
    DOCUMENTATION_FIELD_NUMBER: _ClassVar[int]
    LOADED_BY_FIELD_NUMBER: _ClassVar[int]
    dag_id: str
    task_id: str
    name: str
    location: Location
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    returns: bytes
    handler_name: str
    documentation: str
    loaded_by: str
    def __init__(self, dag_id: _Optional[str] = ..., task_id: _Optional[str] = ..., name: _Optional[str] = ..., location: _Optional[_Union[Location, _Mapping]] = ..., parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., returns: _Optional[bytes] = ..., handler_name: _Optional[str] = ..., documentation: _Optional[str] = ..., loaded_by: _Optional[str] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "schema", "required", "default_value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    schema: bytes
    required: bool
    default_value: bytes
    def __init__(self, name: _Optional[str] = ..., schema: _Optional[bytes] = ..., required: bool = ..., default_value: _Optional[bytes] = ...) -> None: ...

class Location(_message.Message):
    __slots__ = ("file", "line")
    FILE_FIELD_NUMBER: _ClassVar[int]
    LINE_FIELD_NUMBER: _ClassVar[int]
    file: str
    line: int
    def __init__(self, file: _Optional[str] = ..., line: _Optional[int] = ...) -> None: ...

class LoadError(_message.Message):
    __slots__ = ("location", "message", "dag_id", "task_id", "handler_name", "is_warning")
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    DAG_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    HANDLER_NAME_FIELD_NUMBER: _ClassVar[int]
    IS_WARNING_FIELD_NUMBER: _ClassVar[int]
    location: Location
    message: str
    dag_id: str
    task_id: str
    handler_name: str
    is_warning: bool
    def __init__(self, location: _Optional[_Union[Location, _Mapping]] = ..., message: _Optional[str] = ..., dag_id: _Optional[str] = ..., task_id: _Optional[str] = ..., handler_name: _Optional[str] = ..., is_warning: bool = ...) -> None: ...

class ExecuteRequest(_message.Message):
    __slots__ = ("start", "reply", "cancel")
    START_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    start: Start
    reply: Reply
    cancel: Cancel
    def __init__(self, start: _Optional[_Union[Start, _Mapping]] = ..., reply: _Optional[_Union[Reply, _Mapping]] = ..., cancel: _Optional[_Union[Cancel, _Mapping]] = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("context", "arguments", "max_value_bytes", "handler_name", "file_folder", "extension")
    class ArgumentsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    MAX_VALUE_BYTES_FIELD_NUMBER: _ClassVar[int]
    HANDLER_NAME_FIELD_NUMBER: _ClassVar[int]
    FILE_FOLDER_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    context: Context
    arguments: _containers.ScalarMap[str, bytes]
    max_value_bytes: int
    handler_name: str
    file_folder: str
    extension: bytes
    def __init__(self, context: _Optional[_Union[Context, _Mapping]] = ..., arguments: _Optional[_Mapping[str, bytes]] = ..., max_value_bytes: _Optional[int] = ..., handler_name: _Optional[str] = ..., file_folder: _Optional[str] = ..., extension: _Optional[bytes] = ...) -> None: ...

class Context(_message.Message):
    __slots__ = ("dag_id", "task_id", "run_id", "map_index", "try_number", "retries", "logical_date", "data_interval_start", "data_interval_end", "params", "conf", "traceparent")
    DAG_ID_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    MAP_INDEX_FIELD_NUMBER: _ClassVar[int]
    TRY_NUMBER_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    LOGICAL_DATE_FIELD_NUMBER: _ClassVar[int]
    DATA_INTERVAL_START_FIELD_NUMBER: _ClassVar[int]
    DATA_INTERVAL_END_FIELD_NUMBER: _ClassVar[int]
    PARAMS_FIELD_NUMBER: _ClassVar[int]
    CONF_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    dag_id: str
    task_id: str
    run_id: str
    map_index: int
    try_number: int
    retries: int
    logical_date: str
    data_interval_start: str
    data_interval_end: str
    params: bytes
    conf: bytes
    traceparent: str
    def __init__(self, dag_id: _Optional[str] = ..., task_id: _Optional[str] = ..., run_id: _Optional[str] = ..., map_index: _Optional[int] = ..., try_number: _Optional[int] = ..., retries: _Optional[int] = ..., logical_date: _Optional[str] = ..., data_interval_start: _Optional[str] = ..., data_interval_end: _Optional[str] = ..., params: _Optional[bytes] = ..., conf: _Optional[bytes] = ..., traceparent: _Optional[str] = ...) -> None: ...

class Cancel(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class ExecuteResponse(_message.Message):
    __slots__ = ("log", "request", "outcome")
    LOG_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    log: bytes
    request: Request
    outcome: Outcome
    def __init__(self, log: _Optional[bytes] = ..., request: _Optional[_Union[Request, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ("id", "get_variable", "get_connection", "get_xcom", "set_xcom", "mask_secret", "pause_timeout", "extension")
    ID_FIELD_NUMBER: _ClassVar[int]
    GET_VARIABLE_FIELD_NUMBER: _ClassVar[int]
    GET_CONNECTION_FIELD_NUMBER: _ClassVar[int]
    GET_XCOM_FIELD_NUMBER: _ClassVar[int]
    SET_XCOM_FIELD_NUMBER: _ClassVar[int]
    MASK_SECRET_FIELD_NUMBER: _ClassVar[int]
    PAUSE_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    EXTENSION_FIELD_NUMBER: _ClassVar[int]
    id: int
    get_variable: str
    get_connection: str
    get_xcom: GetXCom
    set_xcom: SetXCom
    mask_secret: str
    pause_timeout: bool
    extension: bytes
    def __init__(self, id: _Optional[int] = ..., get_variable: _Optional[str] = ..., get_connection: _Optional[str] = ..., get_xcom: _Optional[_Union[GetXCom, _Mapping]] = ..., set_xcom: _Optional[_Union[SetXCom, _Mapping]] = ..., mask_secret: _Optional[str] = ..., pause_timeout: bool = ..., extension: _Optional[bytes] = ...) -> None: ...

class GetXCom(_message.Message):
    __slots__ = ("task_id", "key", "map_index")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    MAP_INDEX_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    key: str
    map_index: int
    def __init__(self, task_id: _Optional[str] = ..., key: _Optional[str] = ..., map_index: _Optional[int] = ...) -> None: ...

class SetXCom(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: bytes
    def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("id", "variable", "connection", "value", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    VARIABLE_FIELD_NUMBER: _ClassVar[int]
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: int
    variable: str
    connection: Connection
    value: bytes
    error: str
    def __init__(self, id: _Optional[int] = ..., variable: _Optional[str] = ..., connection: _Optional[_Union[Connection, _Mapping]] = ..., value: _Optional[bytes] = ..., error: _Optional[str] = ...) -> None: ...

class Connection(_message.Message):
    __slots__ = ("conn_id", "conn_type", "host", "schema", "login", "password", "port", "extra")
    CONN_ID_FIELD_NUMBER: _ClassVar[int]
    CONN_TYPE_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    LOGIN_FIELD_NUMBER: _ClassVar[int]
    PASSWORD_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    EXTRA_FIELD_NUMBER: _ClassVar[int]
    conn_id: str
    conn_type: str
    host: str
    schema: str
    login: str
    password: str
    port: int
    extra: bytes
    def __init__(self, conn_id: _Optional[str] = ..., conn_type: _Optional[str] = ..., host: _Optional[str] = ..., schema: _Optional[str] = ..., login: _Optional[str] = ..., password: _Optional[str] = ..., port: _Optional[int] = ..., extra: _Optional[bytes] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("success", "skip", "failure")
    SUCCESS_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    success: Success
    skip: Skip
    failure: Failure
    def __init__(self, success: _Optional[_Union[Success, _Mapping]] = ..., skip: _Optional[_Union[Skip, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class Success(_message.Message):
    __slots__ = ("value",)
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: bytes
    def __init__(self, value: _Optional[bytes] = ...) -> None: ...

class Skip(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("message", "traceback", "retryable", "arguments")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    TRACEBACK_FIELD_NUMBER: _ClassVar[int]
    RETRYABLE_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    message: str
    traceback: str
    retryable: bool
    arguments: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, message: _Optional[str] = ..., traceback: _Optional[str] = ..., retryable: bool = ..., arguments: _Optional[_Iterable[str]] = ...) -> None: ...
