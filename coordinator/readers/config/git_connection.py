"""Turns one of Airflow's git connections into the environment variables that let `git` use it."""

import base64
import contextlib
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from coordinator.model.connection import Connection
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.wording import listed
from coordinator.readers.config.bundle_list import BundleSource, Git
from coordinator.readers.config.environment import find_connection

_SSH_OPTIONS = {
    "ssh_port": "Port",
    "strict_host_key_checking": "StrictHostKeyChecking",
    "known_hosts_file": "UserKnownHostsFile",
    "host_proxy_cmd": "ProxyCommand",
}
"""Keys of the connection's extra, each with the option of `ssh` that it sets."""
_USED = {*_SSH_OPTIONS, "key_file", "private_key", "private_key_passphrase", "ssh_config_file"}
_PASSPHRASE = "TASK_COORDINATOR_PASSPHRASE"


def unused_options(sources: Iterable[BundleSource], environment: Mapping[str, str]) -> Iterator[Diagnostic]:
    """A warning for each git bundle whose connection has options that only Airflow can use."""
    for source in sources:
        # A malformed connection is reported when the bundle is fetched.
        with contextlib.suppress(ValueError):
            connection = isinstance(source.origin, Git) and find_connection(source.origin.conn_id, environment)
            if connection and (names := sorted(_options(connection).keys() - _USED)):
                message = f"the bundle `{source.name}` is fetched without {listed(names)} of its connection"
                hint = "give the connection a token as its password, or an SSH key"
                yield Diagnostic(Code.UNKNOWN_SETTING, message, source.location, hint)


@contextlib.contextmanager
def git_environment(connection: Connection | None) -> Iterator[dict[str, str]]:
    """A private key is on disk only within this block. Raises ValueError for options that contradict each other."""
    if connection is None:
        yield {}
        return
    with tempfile.TemporaryDirectory() as folder:
        yield _for_https(connection) | _for_ssh(_options(connection), Path(folder))


def _options(connection: Connection) -> dict[str, str]:
    """Airflow's form for a connection saves the fields that were left empty."""
    return {name: str(value) for name, value in connection.extra.items() if value not in (None, "")}


def _for_https(connection: Connection) -> dict[str, str]:
    if not connection.password:
        return {}
    token = base64.b64encode(f"{connection.login or 'user'}:{connection.password}".encode()).decode()
    header = f"Authorization: Basic {token}"
    return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}


def _for_ssh(options: dict[str, str], folder: Path) -> dict[str, str]:
    if "private_key" in options:
        if "key_file" in options:
            raise ValueError("its connection has both a `key_file` and a `private_key`")
        # ssh refuses a key that others can read, or whose last line has no end.
        (key := folder / "key").touch(0o600)
        key.write_text("\n".join([*options["private_key"].strip().splitlines(), ""]))
        options["key_file"] = str(key)
    if "known_hosts_file" in options:
        # The option takes a list, with spaces between its files.
        options["known_hosts_file"] = f'"{options["known_hosts_file"]}"'
    elif options.get("strict_host_key_checking") in ("no", "off"):
        options["known_hosts_file"] = "/dev/null"
    arguments = [
        word for name in _SSH_OPTIONS if name in options for word in ("-o", f"{_SSH_OPTIONS[name]}={options[name]}")
    ]
    if "key_file" in options:
        arguments += ["-i", options["key_file"], "-o", "IdentitiesOnly=yes"]
    if "ssh_config_file" in options:
        arguments += ["-F", options["ssh_config_file"]]
    environment = {"GIT_SSH_COMMAND": shlex.join(["ssh", *arguments])} if arguments else {}
    if "private_key_passphrase" in options:
        (helper := folder / "askpass").touch(0o700)
        # ssh puts its other questions to the same program, and would repeat one until it got a yes or a no.
        helper.write_text(f'#!/bin/sh\ncase "$1" in *passphrase*) printenv {_PASSPHRASE} ;; *) exit 1 ;; esac\n')
        environment |= {"SSH_ASKPASS": str(helper), "SSH_ASKPASS_REQUIRE": "force"}
        environment[_PASSPHRASE] = options["private_key_passphrase"]
    return environment
