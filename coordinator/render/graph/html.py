"""Writes one web page that holds everything it shows. Users' text is only ever JSON in it, which its script reads."""

import base64
import hashlib
import json
from importlib import resources
from string import Template
from typing import Any

from coordinator.model.masking import Masker
from coordinator.model.outline import EdgeOutline, Finding, GroupOutline, TaskOutline
from coordinator.render.diagnostics import Renderer
from coordinator.render.graph.diagram import MOST_TELLING_FIRST, REMOVED, Diagram, Status, label_of
from coordinator.render.graph.history import History
from coordinator.render.graph.run_data import RunData
from coordinator.render.graph.values import ValueTable

_STYLES = ("page", "graph", "panels")
_SCRIPTS = (
    *("layout/simplex", "layout/columns", "layout/order", "layout/heights", "layout/layout"),
    *("dag", "elements", "camera", "scene", "graph", "timescale", "timeline", "overview", "values", "related"),
    *("details", "address", "page"),
)


def page(diagram: Diagram, masker: Masker, history: History | None = None) -> str:
    outline = diagram.outline
    values = ValueTable(masker, history)
    data = {
        "dagId": outline.dag_id,
        "file": Renderer.shorten(outline.file),
        "states": [*MOST_TELLING_FIRST, REMOVED],
        "run": RunData(history, diagram, masker, values).as_json() if history else None,
        "tasks": [_task(task, diagram.task_status[task_id], values) for task_id, task in diagram.tasks.items()],
        "groups": [_group(group, diagram.group_status[group.group_id]) for group in outline.groups],
        "edges": [_edge(edge) for edge in outline.edges],
        "diagnostics": [_diagnostic(finding) for finding in outline.findings],
        "values": values.entries,
    }
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # With no `<` in it, nothing in the data can end its element.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(policy=policy, style=style, script=script, data=text)


def _task(task: TaskOutline, status: Status, values: ValueTable) -> dict[str, Any]:
    return {
        "id": task.task_id,
        "label": task.display_name,
        "group": task.group,
        "runner": task.runner,
        "language": task.language,
        "signature": task.signature,
        "declaredAt": _shortened(task.declared_at),
        "handledAt": _shortened(task.handled_at),
        "literals": [(name, values.add(name, text.encode())) for name, text in task.literals.items()],
        **_status(status),
    }


def _group(group: GroupOutline, status: Status) -> dict[str, Any]:
    return {"id": group.group_id, "group": group.parent, "label": group.label, **_status(status)}


def _status(status: Status) -> dict[str, Any]:
    return {"isMapped": status.is_mapped, "severity": status.severity, "state": status.state, "outcome": status.outcome}


def _edge(edge: EdgeOutline) -> dict[str, Any]:
    return {
        "upstream": edge.upstream,
        "downstream": edge.downstream,
        "types": list(edge.arguments.items()),
        "label": label_of(edge),
        "severity": edge.severity,
    }


def _diagnostic(finding: Finding) -> dict[str, Any]:
    return {
        "severity": finding.severity,
        "code": finding.code,
        "message": _shortened(finding.message),
        "hint": _shortened(finding.hint),
        "place": _shortened(finding.place),
        "taskId": finding.task_id,
    }


def _shortened(text: str | None) -> str | None:
    return text and Renderer.shorten(text)


def _asset(name: str) -> str:
    return resources.files("coordinator.render.graph").joinpath("assets", name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
