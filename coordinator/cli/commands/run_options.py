"""Options of the commands that make runs, or go back to one."""

import json
from typing import Any

import click

from coordinator.cli import options


class TaskAnswer(options.ParamType[tuple[str, Any]]):
    name = "task=answer"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, Any]:
        task_id, _, answer = str(value).partition("=")
        if not task_id or not answer:
            self.fail(f"`{value}` is not a task's id, `=`, and an option or JSON", param, ctx)
        try:
            return task_id, json.loads(answer) if answer.startswith(("[", "{")) else answer
        except (ValueError, RecursionError) as error:
            self.fail(f"the answer for `{task_id}` is not valid JSON: {error}", param, ctx)


class FakeResult(options.ParamType[tuple[str, Any]]):
    name = "task=json"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, Any]:
        task_id, _, result = str(value).partition("=")
        try:
            return task_id.strip(), json.loads(result)
        except (ValueError, RecursionError) as error:
            self.fail(f"the result for `{task_id}` is not valid JSON, in which text needs quotes: {error}", param, ctx)


fakes = click.option(
    "--fake",
    "fakes",
    type=FakeResult(),
    multiple=True,
    help="Give tasks this result instead of running them. TASK is an id, a pattern, the name of an operator's class, "
    "or DAG/TASK. Repeatable.",
)
iteration = click.option(
    "--iteration", type=click.IntRange(1), metavar="N", help="Which iteration of a task in a loop, counting from 1."
)
follow_assets = click.option(
    "--follow-assets", is_flag=True, help="Go on to the Dags whose asset conditions these runs meet."
)
answers = click.option(
    "--answer",
    "answers",
    type=TaskAnswer(),
    multiple=True,
    help="What a person answers to a human-in-the-loop task: an option, a JSON list of options, or a JSON object "
    "with chosen_options and params_input. Repeatable.",
)
