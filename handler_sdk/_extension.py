"""All that the coordinator's extension of the Python host may use of the SDK's internals.

The extension runs Airflow's own Dags and operators. `_host.runtime.program.Extension` is what it implements.
"""

from handler_sdk._codec.functions import TypedFunction
from handler_sdk._codec.plain_tasks import open_files, replace_references, store_files, taking_files
from handler_sdk._codec.values import encode, encode_xcom
from handler_sdk._facts import Facts
from handler_sdk._files import File
from handler_sdk._host.messages import Message, failure, skip
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.debugging import inspect_failure
from handler_sdk._host.runtime.reads import data_files_read, note_lookup, reading_no_data
from handler_sdk._host.runtime.tracebacks import summarise, user_traceback

__all__ = [
    "Channel",
    "Facts",
    "File",
    "Message",
    "TypedFunction",
    "data_files_read",
    "encode",
    "encode_xcom",
    "failure",
    "inspect_failure",
    "note_lookup",
    "open_files",
    "reading_no_data",
    "replace_references",
    "skip",
    "store_files",
    "summarise",
    "taking_files",
    "user_traceback",
]
