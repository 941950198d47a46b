"""Skips a test whose tools are not installed, except in CI, which must skip nothing."""

import importlib.util
import os
import shutil
from importlib.metadata import version

import pytest

PROGRAMS = {"python": [], "typescript": ["node", "npm"], "go": ["go"], "java": ["java", "mvn"]}


def require(*names):
    """Each name is a language or a program."""
    for name in names:
        missing = [program for program in PROGRAMS.get(name, [name]) if not shutil.which(program)]
        if missing:
            unavailable(f"{name}: {', '.join(missing)} not on PATH")


def require_airflow():
    if not importlib.util.find_spec("airflow"):
        unavailable("Airflow is not installed")


def airflow_is_from(major, minor):
    """True if the installed Airflow is that release or a later one."""
    return tuple(map(int, version("apache-airflow-core").split(".")[:2])) >= (major, minor)


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
