"""Lets coverage.py measure the user's code, in processes that are forked and that never exit in the usual way."""

import contextlib
import importlib
import os
import sys


def start_coverage() -> None:
    """Only if the environment asks for it. A worker's exit hooks then save what it measured."""
    if "COVERAGE_PROCESS_CONFIG" in os.environ:
        # A bundle's own interpreter may lack it.
        with contextlib.suppress(ImportError):
            importlib.import_module("coverage").process_startup()


def save_coverage() -> None:
    """For a process that lives on, and may be killed when the host stops."""
    coverage = sys.modules.get("coverage") if "COVERAGE_PROCESS_CONFIG" in os.environ else None
    if current := coverage and coverage.Coverage.current():
        current.save()
