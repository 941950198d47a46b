"""Tells a stub from other tasks, on every release of the standard provider. This imports nothing of Airflow's."""

from typing import Any

_DECORATOR = "@task.stub"


def is_stub(task: Any) -> bool:
    """The task may be mapped."""
    return stub_class(task) is not None


def stub_class(task: Any) -> Any:
    """The class that `@task.stub` makes tasks of, if this task is one. Its name is private, and it is marked only
    from release 1.18 of the provider.
    """
    for cls in reversed(getattr(getattr(task, "operator_class", None), "__mro__", ())):
        own = vars(cls)
        if own.get("is_stub") is True or own.get("custom_operator_name") == _DECORATOR:
            return cls
    return None
