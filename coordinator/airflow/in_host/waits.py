"""What a task waits for in the middle of a try: a trigger's event, or a person's answer."""

import asyncio
import pkgutil
from datetime import UTC, datetime
from typing import Any

from coordinator.airflow.compat import sdk
from coordinator.airflow.compat.comms import Body
from coordinator.airflow.compat.releases import release

_LOCAL_USER = {"id": "local", "name": "local"}


class NoAnswer(Exception):
    def __init__(self, question: Body, task_id: str) -> None:
        options = ", ".join(f"`{option}`" for option in question.get("options", ()))
        super().__init__(
            f"the task waits for a person to answer `{question.get('subject')}` with one of {options}; "
            f"give the answer with --answer {task_id}=OPTION, or with `answers=` in Python"
        )


def first_event(deferral: Any, instance: Any) -> Any:
    """The trigger runs in the task's own process, so a deferred task keeps its slot. None means that it timed out."""
    return asyncio.run(_first_event(deferral, instance))


def after_event(deferral: Any, event: Any) -> dict[str, Any]:
    """How Airflow's task runner is told to go on."""
    if event is None:
        return {"next_method": sdk.FAIL_METHOD, "next_kwargs": release.pack({"error": sdk.TRIGGER_TIMEOUT})}
    return _going_on(deferral, event.payload)


def after_answer(waiting: Any, question: Body, answer: Body | None, task_id: str) -> dict[str, Any]:
    """With no answer, a task that would take its defaults when its time is up takes them at once."""
    if answer is None and not (release.will_stop_waiting(waiting) and question.get("defaults")):
        raise NoAnswer(question, task_id)
    given = answer or {}
    params = {name: param.get("value") for name, param in (question.get("params") or {}).items()}
    event = {
        "chosen_options": given.get("chosen_options") or question.get("defaults") or question["options"][:1],
        "params_input": params | given.get("params_input", {}),
        "responded_at": datetime.now(UTC),
        "responded_by_user": None if answer is None else _LOCAL_USER,
        "timedout": answer is None,
    }
    return _going_on(waiting, event)


def _going_on(message: Any, event: Any) -> dict[str, Any]:
    arguments = release.unpack(message.model_dump()["next_kwargs"]) | {"event": event}
    return {"next_method": message.next_method, "next_kwargs": release.pack(arguments)}


async def _first_event(deferral: Any, instance: Any) -> Any:
    arguments = release.unpack(deferral.model_dump()["trigger_kwargs"])
    trigger = pkgutil.resolve_name(deferral.classpath)(**arguments)
    trigger.task_instance = instance
    try:
        async with asyncio.timeout(deferral.trigger_timeout and deferral.trigger_timeout.total_seconds()) as limit:
            async for event in trigger.run():
                return event
    except TimeoutError:
        if limit.expired():
            return None
        raise
    finally:
        await trigger.cleanup()
    raise RuntimeError(f"the trigger `{deferral.classpath}` ended without an event")
