"""All that the coordinator may use of the Python host, in order to run tries in a test's own process."""

from handler_sdk._host.runtime.airflow_imports import install as watch_airflow_imports
from handler_sdk._host.runtime.cancelling import Cancelled
from handler_sdk._host.runtime.libraries import is_library
from handler_sdk._host.runtime.worker import call_handler, outcome_of
from handler_sdk._registry import HandlerId, Registration, collecting
from handler_sdk._session import sessions

__all__ = [
    "Cancelled",
    "HandlerId",
    "Registration",
    "call_handler",
    "collecting",
    "is_library",
    "outcome_of",
    "sessions",
    "watch_airflow_imports",
]
