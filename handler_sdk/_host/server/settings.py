"""What a host is told: on its command line, and in the private part of a `DescribeRequest`."""

import configparser
import json
import os
from dataclasses import dataclass, field, fields
from pathlib import Path

ASK_SOCKET = "ask"
_AIRFLOW_CONFIG = "airflow.cfg"
PRIVATE_FILES = (ASK_SOCKET, _AIRFLOW_CONFIG)
"""What the host may make beside its socket."""

_LONGEST_VARIABLE = 8192
"""Linux starts no program that has a variable of 128 KB, and every system limits their total size."""


@dataclass(frozen=True)
class Command:
    """How the host was started."""

    python: str
    roots: list[str]
    extension: str | None
    environment: dict[str, str]
    """What the processes that run the user's code start with."""
    private_folder: Path


@dataclass(frozen=True)
class Settings:
    """The JSON object in `DescribeRequest.extension`."""

    environment: dict[str, str] = field(default_factory=dict)
    """Variables to set before anything is imported."""
    withheld: list[str] = field(default_factory=list)
    """As in `HostFiles`."""
    paths: list[str] = field(default_factory=list)
    """Folders to add at the end of `sys.path`."""
    held: list[str] = field(default_factory=list)
    """Files to read now, so that later edits do not reach the host, but to import only if the user's code does."""
    other_files: list[str] = field(default_factory=list)
    """As in `HostFiles`. They are held too."""
    is_apart: bool = False
    """Describe each file as if it were the only one. The host will be given no try."""
    request: str = ""
    """For `Extension.describe`."""
    memory_limit_bytes: int = 0
    """The most that one try's processes may use together. Zero sets no limit."""
    standby: bool = False
    """Only begin to import the libraries that the files import first. Another `Describe` will follow."""

    @classmethod
    def read(cls, text: bytes) -> "Settings":
        known = {one.name for one in fields(cls)}
        return cls(**{name: value for name, value in json.loads(text or "{}").items() if name in known})


def without_long_settings(variables: dict[str, str], folder: Path) -> dict[str, str]:
    """The same environment, with Airflow's long settings moved into a file, so that tasks can start programs."""
    long = {
        name: value
        for name, value in variables.items()
        if len(value) > _LONGEST_VARIABLE and name.startswith("AIRFLOW__") and name.count("__") >= 2
    }
    if not long:
        return variables
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read(variables.get("AIRFLOW_CONFIG", os.devnull), encoding="utf-8-sig")
    for name, value in long.items():
        _, section, key = name.lower().split("__", 2)
        # Airflow reads the file with interpolation.
        config.read_dict({section: {key: value.replace("%", "%%")}})
    path = folder / _AIRFLOW_CONFIG
    path.touch(0o600)
    with path.open("w", encoding="utf-8") as file:
        config.write(file)
    return {name: value for name, value in variables.items() if name not in long} | {"AIRFLOW_CONFIG": str(path)}
