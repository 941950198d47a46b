"""The part of a page's data that tells of a run: its instances, their tries, and its resumes."""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import Any

from coordinator.model import payload
from coordinator.model.dag import RETURN_VALUE
from coordinator.model.masking import Masker
from coordinator.model.run import KILLED, InstanceKey, State, TaskInstance, TryRecord
from coordinator.model.wording import clipped
from coordinator.render.diagnostics import Renderer
from coordinator.render.graph.arguments import ArgumentReader, Given
from coordinator.render.graph.diagram import NOT_RUN, REMOVED, Diagram
from coordinator.render.graph.excerpts import Excerpt, read_logs
from coordinator.render.graph.history import History
from coordinator.render.graph.instance_names import LONGEST_NAME, names_of
from coordinator.render.graph.related_runs import RelatedRuns
from coordinator.render.graph.values import ValueTable

_LONGEST_ERROR = 4000
_LARGEST_SEARCHED = 1 << 16


class RunData:
    def __init__(self, history: History, diagram: Diagram, masker: Masker, values: ValueTable) -> None:
        self._history = history
        self._masker = masker
        self._values = values
        self._arguments = ArgumentReader(history, diagram)
        self._related = RelatedRuns(history, masker, values)
        self._instances = sorted([*history.instances, *history.dropped], key=_in_order)
        self._dropped = set(history.dropped)
        self._small_xcoms = history.record.small_xcoms(_LARGEST_SEARCHED)
        self._kept = set(history.resumes[-1].kept) if history.resumes else set()
        self._callbacks_log = history.record.log_path(InstanceKey(""), 1)
        self._logs = self._read_logs()

    def as_json(self) -> dict[str, Any]:
        history, run = self._history, self._history.run
        # What failed comes first, so that a thousand successes cannot use up the room for its values.
        failed_first = sorted(self._instances, key=lambda instance: instance.state is not State.FAILED)
        shown = {instance: self._instance(instance) for instance in failed_first}
        instances = [shown[instance] for instance in self._instances]
        _name_instances(instances, self._values)
        return {
            "id": run.run_id,
            "state": run.state,
            "interrupted": run.interrupted,
            "started": run.started,
            "logicalDate": run.logical_date,
            "cause": run.cause and {"dagId": run.cause.dag_id, "runId": run.cause.run_id, "taskId": run.cause.task_id},
            "fakes": sorted(run.fakes),
            "seconds": sum(stretch.ended - stretch.started for stretch in history.stretches),
            "wasKilled": any(stretch.was_killed for stretch in history.stretches),
            "writtenAt": history.read_at,
            "hasOutline": history.outline is not None,
            "conf": self._values.add("", payload.dump(run.conf)) if run.conf else None,
            "callbacksLog": self._clean(self._logs.get(self._callbacks_log, Excerpt()).text, Masker()),
            "resumes": self._resumes(),
            "instances": instances,
            "startedBy": self._related.started_by(),
            "ledTo": self._related.led_to(self._instances),
        }

    def _read_logs(self) -> dict[Path, Excerpt]:
        """The logs of what failed have an allowance of their own."""
        failed: list[Path] = []
        others = [self._callbacks_log]
        for instance in self._instances:
            paths = [self._log_path(instance, number) for number in self._history.tries_of(instance)]
            (failed if instance.state is State.FAILED else others).extend(paths)
        return read_logs(failed) | read_logs(others)

    def _log_path(self, instance: TaskInstance, number: int) -> Path:
        return self._history.record.log_path(instance.key, number)

    def _resumes(self) -> list[dict[str, Any]]:
        history = self._history
        starts = [[each.started for each in history.tries_of(i).values() if each] for i in self._instances]
        ends = [*(resume.started for resume in history.resumes[1:]), float("inf")]
        return [
            {
                "started": resume.started,
                "from": resume.from_tasks,
                "only": resume.only_tasks,
                "kept": len(resume.kept),
                "ran": sum(any(resume.started <= start < end for start in own) for own in starts),
            }
            for resume, end in zip(history.resumes, ends, strict=False)
        ]

    def _instance(self, instance: TaskInstance) -> dict[str, Any]:
        # A task may print a secret before it returns it, and the log could not know it for one then.
        own_secrets = Masker(self._masker.names)
        for key, text in self._small_xcoms.get(instance.key, {}).items():
            own_secrets.add_json(key, text or b"")
        xcoms = {}
        for key, text in self._history.xcoms_of(instance.key).items():
            xcoms[key] = self._value(key, text, self._command(instance.key, "--xcom", key))
        tries = [
            self._log(instance, number, own_secrets) | (self._try(attempt, own_secrets) if attempt else {})
            for number, attempt in self._history.tries_of(instance).items()
        ]
        name = instance.map_name
        return {
            "taskId": instance.task_id,
            "index": instance.map_index,
            "label": instance.label,
            "name": name and clipped(self._masker.mask(name), LONGEST_NAME),
            "isNamed": bool(name),
            "state": REMOVED if instance in self._dropped else instance.state or NOT_RUN,
            "error": self._error(instance.error, own_secrets),
            "isKept": instance.key in self._kept,
            "result": xcoms.pop(RETURN_VALUE, None),
            "xcoms": [(key, *value) for key, value in xcoms.items()],
            "assets": self._related.events_of(instance),
            "tries": tries,
        }

    def _log(self, instance: TaskInstance, number: int, own_secrets: Masker) -> dict[str, Any]:
        log = self._logs.get(self._log_path(instance, number), Excerpt())
        command = self._command(instance.key, "--try", str(number)) if log.is_cut else None
        if command and instance in self._dropped:
            command = shlex.join(["cat", Renderer.shorten(str(self._log_path(instance, number)))])
        return {"number": number, "log": self._clean(log.text, own_secrets), "logCommand": command}

    def _try(self, attempt: TryRecord, own_secrets: Masker) -> dict[str, Any]:
        arguments, rendered = self._arguments.read(attempt)
        return {
            "state": attempt.state,
            "started": attempt.started,
            "ended": attempt.ended,
            "wasKilled": attempt.error == KILLED,
            "isFaked": attempt.is_faked,
            "error": self._error(attempt.error, own_secrets),
            "arguments": None if arguments is None else [self._argument(given) for given in arguments],
            "rendered": [(name, self._values.add(name, text, as_text=True)) for name, text in rendered.items()],
        }

    def _argument(self, given: Given) -> dict[str, Any]:
        shown = {"name": given.name, "producer": given.producer, "value": None, "note": given.note}
        if given.text is not None:
            command = given.source and self._command(given.source[0], "--xcom", given.source[1])
            place, command = self._value(given.name, given.text, command)
            return shown | {"value": place, "command": command}
        return shown if given.note else shown | {"value": self._values.add_size(given.size or 0)}

    def _value(self, name: str, text: bytes, command: str | None) -> tuple[int, str | None]:
        place = self._values.add(name, text)
        return place, command if self._values.is_cut(place) else None

    def _command(self, key: InstanceKey, *options: str) -> str:
        index = ["--map-index", str(key.map_index)] if key.map_index >= 0 else []
        iteration = ["--iteration", str(key.iteration)] if key.iteration else []
        words = ["coordinator", "logs", self._history.run.reference, key.task_id]
        return shlex.join([*words, *iteration, *index, *options])

    def _error(self, error: str | None, own_secrets: Masker) -> str | None:
        return error and clipped(self._clean(error, own_secrets), _LONGEST_ERROR)

    def _clean(self, text: str, own_secrets: Masker) -> str:
        """Logs are masked when they are written, but an earlier release knew of fewer secrets."""
        if not text:
            return text
        lines = self._masker.mask_printed(text.encode(errors="backslashreplace"))
        return Renderer.shorten(own_secrets.mask(lines.decode(errors="replace")))


def _in_order(instance: TaskInstance) -> tuple[str, int, int]:
    return instance.task_id, instance.iteration, instance.map_index


def _name_instances(instances: list[dict[str, Any]], values: ValueTable) -> None:
    """Names each mapped instance that has no name, by the arguments and rendered fields of its latest try."""
    by_task: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for instance in instances:
        if instance["index"] >= 0 and instance["tries"] and not instance["name"]:
            by_task[instance["taskId"]].append(instance)
    for members in by_task.values():
        given = []
        for latest in (member["tries"][-1] for member in members):
            arguments = {argument["name"]: argument["value"] for argument in latest.get("arguments") or []}
            given.append(values.comparable(arguments | dict(latest.get("rendered", []))))
        for member, name in zip(members, names_of(given), strict=True):
            member["name"] = name
