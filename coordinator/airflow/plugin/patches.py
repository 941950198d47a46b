"""Keeps Airflow 3.4 from refusing arguments that only its own runtimes for other languages cannot take."""

import functools
from typing import Any

from coordinator.airflow.compat.releases import release
from coordinator.airflow.plugin.settings import Deployment


@functools.cache
def allow_mapped_arguments() -> None:
    """Those are a mapped task's results, and any argument in a mapped group. Our stubs never read the bindings."""
    if not (module := release.argument_bindings()):
        return
    build = module.build_arg_bindings

    def build_if_possible(stub: Any) -> Any:
        try:
            return build(stub)
        except ValueError:
            if Deployment().route(stub).foreign_classpath:
                raise
            return None

    module.build_arg_bindings = build_if_possible
