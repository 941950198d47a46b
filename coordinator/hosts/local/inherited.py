"""What a host or a build gets of our environment: all but the secrets with which Airflow protects itself."""

import errno
import os
import re
from collections.abc import Mapping

_SECRET_SETTINGS = (
    "SQL_ALCHEMY_CONN(_ASYNC)?",
    "SQL_ALCHEMY_ENGINE_ARGS",
    "BROKER_URL",
    "RESULT_BACKEND",
    "SENTINEL_KWARGS",
    "FLOWER_BASIC_AUTH",
    "FERNET_KEY",
    "JWT_SECRET",
    "JWT_PRIVATE_KEY_PATH",
    "(INTERNAL_API_)?SECRET_KEY",
)
"""In any section, since Airflow has moved them about and still reads their old places."""
_SECRET_VARIABLES = (
    # Airflow's Helm chart and its Docker image set these.
    "AIRFLOW_CONN_AIRFLOW_DB",
    "_AIRFLOW_WWW_USER_PASSWORD",
)
_SECRET = re.compile(rf"(AIRFLOW__\w+__({'|'.join(_SECRET_SETTINGS)})|{'|'.join(_SECRET_VARIABLES)})(_CMD|_SECRET)?")


def without_airflow_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _SECRET.fullmatch(name)}


def child_environment(own: Mapping[str, str]) -> dict[str, str]:
    """`own` is passed on whole: a host that is meant to have such a secret names it in its manifest.

    Raises OSError for a variable that no process can be given.
    """
    for name, value in own.items():
        try:
            os.fsencode(name + value)
        except UnicodeEncodeError:
            cause = f"the variable `{name}` has a character that this locale cannot encode; use a UTF-8 locale"
            raise OSError(errno.EINVAL, cause) from None
    return {**without_airflow_secrets(os.environ), **own}
