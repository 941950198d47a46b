"""Airflow 3.4. Each member is something that an earlier release does otherwise."""

import functools
import importlib
import uuid
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coordinator.model.dag import GroupView

CountInstances = Callable[[str], int]
"""Gives the number of instances that a task has in the run."""
ONE_IS_ENOUGH = ("one_success", "one_failed", "one_done")


def imported(module: str, name: str | None = None) -> Any:
    """A member that is one of Airflow's modules, or a name in one. It is imported when it is first used."""

    def load(release: object) -> Any:
        found = importlib.import_module(module)
        return getattr(found, name) if name else found

    return functools.cached_property(load)


class Newest:
    since = (3, 4)

    # Describing a Dag

    context_keys = imported("airflow.sdk.definitions.context", "KNOWN_CONTEXT_KEYS")
    dag_serializer = imported("airflow.serialization.serialized_objects", "DagSerialization")
    literal = imported("airflow.sdk", "literal")
    plugins = imported("airflow.sdk.plugins_manager")
    rounds_decimals = False
    """Whether an XCom holds a `Decimal` as a float."""

    def deadline_of(self, dag: Any) -> Any:
        return dag.deadline

    def loop_of(self, task: Any) -> Any:
        """The task group that repeats a task, or None."""
        return importlib.import_module("airflow.sdk.definitions._internal.loop").get_enclosing_loop(task)

    def group_view(self, task: Any) -> "GroupView":
        """For a task in a mapped group."""
        return "all at first" if task.trigger_rule in ONE_IS_ENOUGH else "own index"

    def timetable_of(self, dag: Any) -> Any:
        """The scheduler's form of it, which can work out dates."""
        return importlib.import_module("airflow.serialization.encoders").coerce_to_core_timetable(dag.timetable)

    def next_run(self, timetable: Any, last: Any, restriction: Any) -> Any:
        """The `DagRunInfo` that follows `last`, or None."""
        return timetable.next_dagrun_info_v2(last_dagrun_info=last, restriction=restriction)

    # Running a task

    configuration = imported("airflow.sdk.configuration")
    exceptions = imported("airflow.sdk.exceptions")
    masker = imported("airflow.sdk._shared.secrets_masker")
    serde = imported("airflow.sdk.serde")
    task_runner = imported("airflow.sdk.execution_time.task_runner")

    imported_by_tasks: tuple[str, ...] = ("jinja2.ext", "airflow.sdk.definitions.asset.metadata")
    """The modules that the task runner imports only as it runs a task."""
    noisy_loggers: tuple[str, ...] = ()
    """Those that would note in every task's log that it runs in a fork."""
    request_names: Mapping[str, str] = {}
    """By the type that a request is sent as, the type that it has in the newest release."""
    reply_names: Mapping[str, str] = {}
    """By the type of a reply in the newest release, the type that it must be sent as."""
    triggered_run_type = "operator_triggered"

    def allow_declared_classes(self, dag: Any, log: Any) -> None:
        """Let tasks read the XComs whose classes the Dag's operators declare."""
        self.task_runner._register_deserialization_allowed_classes(dag, log)

    def mapping_context(self, task: Any, map_index: int, count: CountInstances) -> dict[str, Any]:
        """What the API server tells a starting task about mapping, as fields of `TIRunContext`."""
        return {"expanded_ti_count": count(task.task_id)} if map_index >= 0 else {}

    def previous_xcoms(self, instance: Any, task: Any, key: str) -> list[Any]:
        """What a task in the same loop as a running instance wrote in the iteration before that instance's."""
        if not (loop := self.loop_of(task)) or loop is not self.loop_of(instance.task) or instance.loop.index == 1:
            return []
        sequences = importlib.import_module("airflow.sdk.execution_time.lazy_sequence")
        source = importlib.import_module("airflow.sdk.definitions.xcom_arg").PlainXComArg(task, key)
        return list(sequences.LazyXComSequence(xcom_arg=source, ti=instance, previous_iteration=True)[:])

    def loop_context(self, task: Any, iteration: int) -> dict[str, Any]:
        """What it tells a task about its loop."""
        if not iteration or not (loop := self.loop_of(task)):
            return {}
        terminal = task.dag.task_dict[loop.terminal_task_id]
        described = {
            "node_id": loop.group_id,
            "index": iteration,
            "max_iterations": loop.max_iterations,
            "terminal_task_id": terminal.task_id,
            "terminal_is_mapped": bool(terminal.is_mapped or terminal.get_closest_mapped_task_group()),
            "region_id": uuid.uuid5(uuid.NAMESPACE_URL, f"{task.dag_id}/{loop.group_id}"),
            "trajectory": 1,
        }
        return {"loop": described}

    def finish_instance(self, instance: Any) -> None:
        """Set what the task runner sets on a `RuntimeTaskInstance` after it has made one."""

    def run_task(self, instance: Any, context: Any, log: Any) -> Any:
        """Its state, its last message and its error."""
        return self.task_runner.run(instance, context, log)

    def pack(self, arguments: dict[str, Any]) -> Any:
        """The form in which a waiting task's arguments, and those of its trigger, are sent."""
        return self.serde.serialize(arguments)

    def unpack(self, packed: Any) -> dict[str, Any]:
        return dict(self.serde.deserialize(packed or {}))

    def waits_for_person(self, state: str, message: Any) -> bool:
        """`state` and `message` are what the task runner stopped with."""
        return state == "awaiting_input"

    def will_stop_waiting(self, message: Any) -> bool:
        """False if the task would wait for its person for ever."""
        return bool(message.timeout)

    # The plug-in

    runs_stubs = True
    has_importers = True
    """Whether it can be configured to read other files than Python's."""
    takes_dag_warnings = True

    def argument_bindings(self) -> Any:
        """The module that serializes a stub's arguments for Airflow's own runtimes, or None."""
        return importlib.import_module("airflow.serialization.stub_arg_bindings")
