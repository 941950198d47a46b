"""Write the functions that implement a Dag's stubs."""

from handler_sdk._columns import Columns
from handler_sdk._context import get_current_context
from handler_sdk._exceptions import FailTask, SkipTask
from handler_sdk._files import File, MediaType
from handler_sdk._registry import task_handler
from handler_sdk._secrets import Connection, Variable, mask_secret

__all__ = [
    "Columns",
    "Connection",
    "FailTask",
    "File",
    "MediaType",
    "SkipTask",
    "Variable",
    "get_current_context",
    "mask_secret",
    "task_handler",
]
