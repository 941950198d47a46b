"""Checks a task's templates against what the installed Airflow offers them."""

from collections.abc import Collection, Iterator
from pathlib import PurePath

from coordinator.checks.names import instead_of_removed, is_typo_hint, uncertain
from coordinator.checks.reads import removed_key
from coordinator.model.dag import Task
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.model.facts import Mention, TemplateFacts, Vocabulary
from coordinator.model.wording import Suggestion, clipped, did_you_mean


def check_templates(task: Task, templates: TemplateFacts, vocabulary: Vocabulary) -> Iterator[Diagnostic]:
    """All but their params and pulls, which `reads` checks."""
    for error in templates.syntax_errors:
        message = f"a template of `{task.task_id}` is not valid Jinja: {error.name}"
        hint = "if the braces are not meant for Jinja, put them between `{% raw %}` and `{% endraw %}`"
        yield Diagnostic(Code.TEMPLATE_SYNTAX, message, error.location, hint)
    yield from _names(templates.reads.names, vocabulary)
    for owner, member in templates.reads.members:
        yield from _member(owner, member, vocabulary)
    for used in templates.filters:
        yield from _unknown(used, vocabulary.filters, f"there is no filter `{used.name}`")
    for used in templates.tests:
        yield from _unknown(used, vocabulary.tests, f"there is no test `{used.name}`")
    for file, neighbours in templates.missing_files:
        yield _missing_file(file, neighbours)
    for field in templates.unrendered:
        yield _unrendered(task, field)


def _names(names: tuple[Mention, ...], vocabulary: Vocabulary) -> Iterator[Diagnostic]:
    known = (*vocabulary.context_keys, *vocabulary.globals)
    for name in (name for name in names if name.name not in known):
        if removed := removed_key(name):
            yield removed
        elif vocabulary.is_strict or is_typo_hint(did_you_mean(name.name, known)):
            yield from _unknown(name, known, f"a template has no name `{name.name}`")


def _member(owner: str, member: Mention, vocabulary: Vocabulary) -> Iterator[Diagnostic]:
    known = vocabulary.members.get(owner)
    if known is None or member.name in known or member.name.startswith("_"):
        return
    hint = instead_of_removed(member.name)
    if not isinstance(hint, Suggestion) or hint.new not in known:
        hint = did_you_mean(member.name, known)
    if vocabulary.is_strict or is_typo_hint(hint):
        yield Diagnostic(Code.UNKNOWN_TEMPLATE_NAME, f"`{owner}` has no `{member.name}`", member.location, hint)


def _unknown(used: Mention, known: Collection[str], message: str) -> Iterator[Diagnostic]:
    if used.name not in known:
        yield Diagnostic(Code.UNKNOWN_TEMPLATE_NAME, message, used.location, did_you_mean(used.name, known))


def _missing_file(file: Mention, neighbours: tuple[str, ...]) -> Diagnostic:
    same_name = [path for path in neighbours if PurePath(path).name == PurePath(file.name).name]
    if len(file.name.split()) > 1 or PurePath(file.name).is_absolute():
        hint: str | None = "Airflow takes it for a file's name because of its ending; if it is not one, add a space"
    elif same_name:
        hint = Suggestion.of(f"did you mean `{same_name[0]}`?", file.name, same_name[0])
    else:
        hint = did_you_mean(file.name, neighbours)
        hint = hint if is_typo_hint(hint) else uncertain(hint) or "it is looked for beside the Dag's file"
    # A command that is taken for a file's name may hold a secret.
    *command, last_word = file.name.split() or [""]
    message = f"there is no template file `{'... ' if command else ''}{clipped(last_word)}`"
    return Diagnostic(Code.MISSING_TEMPLATE_FILE, message, file.location, hint)


def _unrendered(task: Task, field: Mention) -> Diagnostic:
    message = f"`{field.name}` of `{task.task_id}` is never rendered, so its template stays as it is written"
    if task.call:
        hint = "wrap it in `$t` to have it rendered, or in `$const` if the braces are meant"
    elif field.name == "params":
        hint = "write the template where the param is used"
    else:
        hint = f"it is not among the `template_fields` of `{task.operator}`"
    return Diagnostic(Code.UNRENDERED_TEMPLATE, message, field.location, hint)
