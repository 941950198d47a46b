"""Writes one web page that holds everything it shows. Users' text is only ever JSON in it, which page.js reads."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

from coordinator.model.dag import RETURN_VALUE, Constant
from coordinator.model.diagnostics import Diagnostic
from coordinator.model.masking import Masker
from coordinator.model.run import State, TaskInstance, explain
from coordinator.model.schema import show_signature
from coordinator.render.diagnostics import Renderer
from coordinator.render.graph.diagram import NOT_RUN, Box, Diagram, Edge
from coordinator.render.graph.excerpts import read_logs, show_stored, show_value
from coordinator.render.graph.layout import BOX_HEIGHT, EdgePath, Position, lay_out
from coordinator.runner.store.run_record import RunRecord
from coordinator.workspace.checked import CheckedDag

_SCRIPTS = ("elements.js", "graph.js", "timeline.js", "details.js", "page.js")


@dataclass(frozen=True)
class Page:
    loaded: CheckedDag
    diagram: Diagram
    diagnostics: Sequence[Diagnostic]
    masker: Masker
    record: RunRecord | None = None
    instances: Sequence[TaskInstance] = ()

    def html(self) -> str:
        layout = lay_out(self.diagram)
        data = {
            "dagId": self.loaded.dag.dag_id,
            "file": Renderer.shorten(self.loaded.dag.location.file),
            "size": {"width": layout.width, "height": layout.height, "boxHeight": BOX_HEIGHT},
            "tasks": list(map(self._task, self.diagram.boxes.values(), layout.places)),
            "edges": list(map(_edge, self.diagram.edges, layout.routes)),
            "diagnostics": list(map(Renderer(self.masker).as_json, self.diagnostics)),
            "run": self.record and self._run(self.record),
        }
        style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
        policy = (
            f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        )
        # With no `<` in it, nothing in the data can end its element.
        text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
        return Template(_asset("page.html")).substitute(policy=policy, style=style, script=script, data=text)

    def _task(self, box: Box, place: Position) -> dict[str, Any]:
        task, handler = self.loaded.dag.tasks.get(box.task_id), self.loaded.handlers.get(box.task_id)
        signature = handler.signature if handler else task.declared if task else None
        for parameter in signature.parameters.values() if signature else ():
            self.masker.add_named(parameter.name, json.loads(parameter.default or "null"))
        return {
            "id": box.task_id,
            "runner": box.runner,
            "language": box.language,
            "isMapped": box.is_mapped,
            "severity": box.severity,
            "state": box.state,
            "outcome": box.outcome,
            "signature": signature and self.masker.mask(show_signature(signature)),
            "declaredAt": task and Renderer.shorten(str(task.location)),
            "handledAt": handler and Renderer.shorten(str(handler.location)),
            "literals": [
                (name, show_value(argument.source.value, self.masker, name))
                for name, argument in (task.arguments.items() if task else ())
                if isinstance(argument.source, Constant)
            ],
            **vars(place),
        }

    def _run(self, record: RunRecord) -> dict[str, Any]:
        run = record.run
        callbacks = record.log_path("", -1, 1)
        # The logs of what went wrong have an allowance of their own, which a thousand successes cannot use up.
        logs = read_logs(path for i in self.instances if i.state is State.FAILED for path in _logs_of(i, record))
        others = (path for i in self.instances if i.state is not State.FAILED for path in _logs_of(i, record))
        logs |= read_logs([callbacks, *others])
        return {
            "id": run.run_id,
            "state": run.state,
            "interrupted": run.interrupted,
            "started": run.started,
            "conf": show_value(run.conf, self.masker) if run.conf else None,
            "callbacksLog": self._clean(logs.get(callbacks, "")),
            "instances": [self._instance(instance, record, logs) for instance in self.instances],
        }

    def _instance(self, instance: TaskInstance, record: RunRecord, logs: dict[Path, str]) -> dict[str, Any]:
        xcoms = record.xcoms_of(instance.task_id, instance.map_index)
        shown = {key: show_stored(value, self.masker, key) for key, value in xcoms.items()}
        tries = [self._clean(logs.get(path, "")) for path in _logs_of(instance, record)]
        return {
            "taskId": instance.task_id,
            "index": instance.map_index,
            "label": instance.label,
            "state": instance.state or NOT_RUN,
            "started": instance.started,
            "ended": instance.ended,
            "error": self._clean(explain(instance.error, None)),
            "result": shown.pop(RETURN_VALUE, None),
            "xcoms": list(shown.items()),
            "logs": tries,
        }

    def _clean(self, text: str) -> str:
        return Renderer.shorten(self.masker.mask(text))


def _edge(edge: Edge, route: EdgePath) -> dict[str, Any]:
    return {
        "upstream": edge.upstream,
        "downstream": edge.downstream,
        "arguments": list(edge.arguments.items()),
        "label": edge.label,
        "severity": edge.severity,
        "curve": route.curve,
        "labelAt": route.label_at,
    }


def _logs_of(instance: TaskInstance, record: RunRecord) -> Iterator[Path]:
    return (record.log_path(instance.task_id, instance.map_index, n) for n in range(1, instance.try_number + 1))


def _asset(name: str) -> str:
    return resources.files("coordinator.views").joinpath("assets", name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
