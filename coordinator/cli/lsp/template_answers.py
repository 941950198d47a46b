"""Finds the template under a cursor, and what it gives in the stored preview. No code runs for it."""

import re
from collections.abc import Iterator

from coordinator.cli.lsp.answers import RenderedField
from coordinator.cli.lsp.documents import Document
from coordinator.model.dag import Task
from coordinator.model.preview import TaskPreview
from coordinator.workspace.checked import CheckedProject

_TAG = re.compile(r"\{\{(?!\{).*?\}\}|\{%.*?%\}")
_MOST_SHOWN = 3


def rendered_at(project: CheckedProject, document: Document, number: int, column: int) -> list[RenderedField]:
    """A template file or a factory's template may serve several tasks."""
    tags = _TAG.finditer(document.lines[number])
    if not (tag := next((match[0] for match in tags if match.start() <= column <= match.end()), None)):
        return []
    path, candidates = str(document.path), []
    for dag in (checked.dag for checked in project.dags.values()):
        for task_id, preview in dag.facts.preview.tasks.items():
            if task := dag.tasks.get(task_id):
                for name, distance in _fields_with(tag, task, preview, path, number + 1):
                    field = RenderedField(dag.dag_id, task_id, name, preview.fields[name], preview.languages.get(name))
                    candidates.append((distance, field))
    nearest = min((distance for distance, _ in candidates), default=None)
    return [field for distance, field in candidates if distance == nearest][:_MOST_SHOWN]


def _fields_with(tag: str, task: Task, preview: TaskPreview, path: str, line: int) -> Iterator[tuple[str, float]]:
    """Each with how far the task is from the line. A template is written within its task's call, or above it."""
    start = task.location.line or 0
    for name, templates in ((name, each) for name, each in preview.templates.items() if name in preview.fields):
        for template in (each for each in templates if tag in each.source or tag.replace("\\", "") in each.source):
            if template.file == path:
                yield name, 0
            elif not template.file and task.location.file == path:
                yield name, line - start if start <= line else float("inf")
            break
