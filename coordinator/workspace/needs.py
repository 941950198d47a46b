"""What a deployment must have for a Dag."""

from coordinator.model.facts import Need
from coordinator.readers.python.needs import needs_in
from coordinator.readers.python.source import PythonSources
from coordinator.workspace.checked import CheckedDag


class Needs:
    """Reads each shared module once."""

    def __init__(self) -> None:
        self._sources = PythonSources()
        self._of_modules: dict[str, list[Need]] = {}

    def of(self, checked: CheckedDag) -> set[tuple[str, str]]:
        """The kind and the name of each connection, variable, pool and queue, with those of the modules it imports."""
        dag, record = checked.dag, checked.record
        named = [*dag.facts.needs, *(need for facts in dag.facts.tasks.values() for need in facts.needs)]
        for module in record.modules if record else ():
            named += self._of_module(module) if module != dag.location.file else ()
        needs = {(need.kind, need.name.name) for need in named}
        needs |= {("pool", task.pool) for task in dag.tasks.values() if task.pool != "default_pool"}
        return needs | {("queue", task.queue) for task in dag.tasks.values() if task.queue and task.queue != "default"}

    def _of_module(self, file: str) -> list[Need]:
        if file not in self._of_modules:
            may_have_any = any(word in self._sources.text(file) for word in ("Variable", "onnection"))
            found = needs_in(self._sources.tree(file), file, enters_functions=False) if may_have_any else ()
            self._of_modules[file] = list(found)
        return self._of_modules[file]
