"""What a host or a build gets of our environment.

Nothing gets the secrets with which Airflow protects itself. Builds, and hosts on Airflow, get no other credential of
Airflow's either. A local host does, since Airflow's own code runs plain tasks in it.
"""

import contextlib
import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping

from coordinator.readers.config.environment import CONNECTION_PREFIX, VARIABLE_PREFIX, sensitive_names
from coordinator.readers.host_manifest import Manifest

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
_MAY_HOLD_ANYTHING = re.compile(r"KWARGS|(_ARGS|_OPTIONS|_HEADERS|_CONFIG_LIST|_KEY|_CMD)$")
_WITH_USER = re.compile(r"://[^\s/]*:[^\s/]*@")
_FIELD = re.compile(r"""([\w-]{1,80})["']?[:=]""")
_environments: list[Mapping[str, str]] = [os.environ]


def without_airflow_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _SECRET.fullmatch(name)}


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    """Without Airflow's connections, its variables, and each setting whose name or value may be sensitive."""
    is_sensitive = sensitive_names(variables).is_sensitive
    return {name: value for name, value in variables.items() if not _is_credential(name, value, is_sensitive)}


def _is_credential(name: str, value: str, is_sensitive: Callable[[str], bool]) -> bool:
    if name.startswith((CONNECTION_PREFIX, VARIABLE_PREFIX)) or _SECRET.fullmatch(name):
        return True
    if not name.startswith("AIRFLOW__"):
        return False
    if is_sensitive(name) or _MAY_HOLD_ANYTHING.search(name):
        return True
    return bool(_WITH_USER.search(value)) or any(map(is_sensitive, _FIELD.findall(value)))


def build_environment(own: Mapping[str, str], manifest: Manifest) -> dict[str, str]:
    """`own` are the host's variables. Of those, only the ones that the manifest names may be credentials."""
    named = {name: own[name] for name in (*manifest.env, *manifest.pass_env) if name in own}
    return child_environment(without_credentials(own) | named, inherits_credentials=False)


def child_environment(own: Mapping[str, str], *, inherits_credentials: bool) -> dict[str, str]:
    """`own` is passed on whole: a host that is meant to have such a secret names it in its manifest.

    Raises OSError for a variable that no process can be given.
    """
    for name, value in own.items():
        try:
            os.fsencode(name + value)
        except UnicodeEncodeError:
            cause = f"the variable `{name}` has a character that this locale cannot encode; use a UTF-8 locale"
            raise OSError(errno.EINVAL, cause) from None
    return {**inherited_environment(with_credentials=inherits_credentials), **own}


def inherited_environment(*, with_credentials: bool) -> dict[str, str]:
    # pytest changes this one for each test, which would renew every record.
    ours = {name: value for name, value in _environments[-1].items() if name != "PYTEST_CURRENT_TEST"}
    return without_airflow_secrets(ours) if with_credentials else without_credentials(ours)


def withheld_on_airflow() -> set[str]:
    """The names of the variables that a local host would inherit, and that one on Airflow does not."""
    return inherited_environment(with_credentials=True).keys() - inherited_environment(with_credentials=False).keys()


@contextlib.contextmanager
def inheriting(variables: Mapping[str, str]) -> Iterator[None]:
    """In this block hosts inherit these, while tries that run in this process change its own."""
    _environments.append(variables)
    try:
        yield
    finally:
        _environments.pop()
