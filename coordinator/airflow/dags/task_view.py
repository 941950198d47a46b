"""One view of a task, whether it is mapped or not, and whether it was declared in Python or in YAML."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from coordinator.airflow.compat import definitions, inspection
from coordinator.airflow.dags.regions import Region
from coordinator.model.dag import ClassCall

RETURN_THE_FUNCTIONS_RESULT = {
    "@task",
    "@task.docker",
    "@task.external_python",
    "@task.stub",
    "@task.virtualenv",
    "ExternalPythonOperator",
    "PythonOperator",
    "PythonVirtualenvOperator",
}
"""Others make something else of it: `@task.bash` runs it as a command."""


@dataclass(frozen=True)
class TaskView:
    task: Any
    region: Region
    call: ClassCall | None = None
    """Its `uses` and `with`, in a YAML Dag."""

    @property
    def operator(self) -> type:
        return inspection.operator_class(self.task)

    @property
    def is_mapped(self) -> bool:
        return isinstance(self.task, definitions.MappedOperator)

    @property
    def is_decorated(self) -> bool:
        return issubclass(self.operator, inspection.DecoratedOperator)

    @property
    def is_standard(self) -> bool:
        """True if its class is in Airflow's standard provider, whose ways the checks know."""
        return self.operator.__module__.startswith("airflow.providers.standard.")

    @property
    def own_methods(self) -> list[tuple[str, FunctionType]]:
        """Those that it has from classes that are not Airflow's, by name and without constructors."""
        own = (base for base in inspection.own_classes(self.operator) if not base.__module__.startswith("airflow."))
        parts = (item for base in own for item in vars(base).items())
        return [(name, part) for name, part in parts if inspect.isfunction(part) and name != "__init__"]

    def is_a(self, *class_names: str) -> bool:
        """By name, so that no operator has to be imported to ask."""
        return not _airflow_bases(self.operator).isdisjoint(class_names)

    def option(self, name: str) -> Any:
        if self.is_mapped and name in self.task.partial_kwargs:
            return self.task.partial_kwargs[name]
        return getattr(self.task, name, None)

    def region_of(self, name: str) -> Region:
        """Where an argument was written."""
        if self.call and name in self.call.argument_locations:
            return Region.of_yaml(self.call.argument_locations[name])
        return self.region.from_keyword(name)

    def expansions(self) -> Iterator[Mapping[str, Any] | None]:
        """What `.expand()` adds to the arguments: each item of each list, or each row. None if it cannot be seen."""
        expansion = definitions.expansion_of(self.task) if self.is_mapped else []
        if isinstance(expansion, Mapping):
            for name, items in expansion.items():
                yield from ({name: item} for item in items) if isinstance(items, list | tuple) else [{name: items}]
        elif isinstance(expansion, list | tuple):
            yield from (row if isinstance(row, Mapping) else None for row in expansion)
        else:
            yield None


@functools.cache
def _airflow_bases(operator: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in operator.__mro__ if base.__module__.startswith("airflow."))
