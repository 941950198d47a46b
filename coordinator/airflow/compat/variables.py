"""Reads and writes Airflow's Variables, with no cache, and without taking a failure for an absent Variable.

`airflow.sdk.Variable` does both, and would also ask each of the worker's secrets backends first.
"""

import sys
from typing import Any

from airflow.sdk import SecretCache
from airflow.sdk.exceptions import AirflowRuntimeError, ErrorType


def has_supervisor() -> bool:
    """True in a task or a parse, which goes through its supervisor. Any other process uses the database."""
    return _supervisor() is not None


def read(key: str) -> str | None:
    """None if there is no such Variable."""
    if not has_supervisor():
        from airflow.secrets.metastore import MetastoreBackend

        return MetastoreBackend().get_variable(key)
    from airflow.sdk.execution_time.comms import GetVariable

    # The Dag processor answers its parses from this cache, which it shares with them.
    SecretCache.invalidate_variable(key)
    try:
        value: str | None = _send(GetVariable(key=key)).value
    except AirflowRuntimeError as error:
        if error.error.error != ErrorType.VARIABLE_NOT_FOUND:
            raise
        return None
    return value


def write(key: str, value: str, description: str) -> None:
    if has_supervisor():
        from airflow.sdk.execution_time.comms import PutVariable

        _send(PutVariable(key=key, value=value, description=description))
    else:
        from airflow.models.variable import Variable

        Variable.set(key, value, description)


def delete(key: str) -> None:
    """From a process that uses the database."""
    from airflow.models.variable import Variable

    Variable.delete(key)


def keys(prefix: str) -> list[str]:
    """From a process that uses the database."""
    from airflow.models.variable import Variable
    from airflow.utils.session import create_session
    from sqlalchemy import select

    with create_session() as session:
        return sorted(session.scalars(select(Variable.key).where(Variable.key.startswith(prefix, autoescape=True))))


def _supervisor() -> Any:
    return getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None)


def _send(message: Any) -> Any:
    from airflow.sdk.execution_time.comms import ErrorResponse

    # The supervisor of `dag.test()` returns an error where the others raise it.
    if isinstance(reply := _supervisor().send(message), ErrorResponse):
        raise AirflowRuntimeError(reply)
    return reply
