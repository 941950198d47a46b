"""Extends a measurement by coverage.py, as under `pytest --cov`, to the Python hosts that this process starts."""

import copy
import sys


def coverage_environment() -> dict[str, str]:
    """The variables that make a host measure its tasks, into files that the running measurement will combine."""
    coverage = sys.modules.get("coverage")
    current = coverage and coverage.Coverage.current()
    if not current:
        return {}
    # This process may well run none of the measured code itself, which is then no cause for a warning.
    quiet = {*current.get_option("run:disable_warnings"), "no-data-collected", "module-not-imported"}
    current.set_option("run:disable_warnings", sorted(quiet))
    config = copy.copy(current.config)
    config.parallel = True
    return {"COVERAGE_PROCESS_CONFIG": config.serialize()}
