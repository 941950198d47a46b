"""Checks the calls that Airflow makes only in the run: of a classic operator's function, and of what is mapped."""

from collections.abc import Iterator

from msgspec.structs import replace

from coordinator.checks.dataflow import Dataflow
from coordinator.checks.names import instead_of_removed, is_typo_hint
from coordinator.model.dag import Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.facts import Call, Mention
from coordinator.model.wording import Suggestion, counted, did_you_mean, listed


def check_call(task: Task, call: Call, flow: Dataflow) -> Iterator[Diagnostic]:
    call = _with_record_fields(task, call, flow)
    if call.surplus_positionals:
        message = f"`op_args` gives `{call.callee}` {counted(call.surplus_positionals, 'argument')} too many"
        yield Diagnostic(Code.CALL_MISMATCH, message, task.location)
    given = {keyword.name for keyword in call.keywords}
    absent = [name for name in call.parameters if name not in given]
    missing = [name for name in call.required if name not in given and call.has_all_keywords]
    for keyword in (keyword for keyword in call.keywords if keyword.name not in call.parameters):
        hint = did_you_mean(keyword.name, absent)
        if isinstance(hint, Suggestion) and hint.new in missing:
            missing.remove(hint.new)
        elif call.takes_any_keyword or (call.drops_unknown_keywords and not is_typo_hint(hint)):
            continue
        message = f"`{call.callee}` has no parameter `{keyword.name}`"
        yield Diagnostic(Code.CALL_MISMATCH, message, keyword.location, hint or _takes(call))
    for name in missing:
        message = f"`{task.task_id}` is not given the argument `{name}`, which `{call.callee}` requires"
        instead = instead_of_removed(name)
        hint = f"Airflow 3 removed it from the context; {instead}" if instead else None
        yield Diagnostic(Code.CALL_MISMATCH, message, task.location, hint)


def _with_record_fields(task: Task, call: Call, flow: Dataflow) -> Call:
    """`.expand_kwargs()` over a list of typed records passes their fields."""
    is_the_mapped_call = not call.drops_unknown_keywords
    if call.has_all_keywords or not is_the_mapped_call or not (fields := flow.expanded_fields(task)):
        return call
    keywords = (*call.keywords, *(Mention(name, task.location) for name in fields))
    return replace(call, keywords=keywords, has_all_keywords=True)


def _takes(call: Call) -> str | None:
    if len(call.parameters) > 12:
        return None
    return f"it takes {listed(call.parameters)}" if call.parameters else "it takes no more arguments"
