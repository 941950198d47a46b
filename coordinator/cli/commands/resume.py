from functools import partial
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.commands import run_options
from coordinator.cli.debugger import debuggable
from coordinator.cli.output import Report, reporting
from coordinator.cli.project import NOT_RUN, TerminalProject
from coordinator.runner.store.runs import LATEST


@click.command("resume", short_help="Go on with a run, or run some of its tasks again.")
@click.argument("run_id", default=LATEST, shell_complete=completions.run_ids)
@click.option(
    "--from", "from_tasks", metavar="TASK", multiple=True, help="Run this task and all that is downstream again."
)
@click.option("--only", "only_tasks", metavar="TASK", multiple=True, help="Run this task again, and nothing else.")
@run_options.answers
@run_options.fakes
@click.option("--conf", type=options.JsonObject(), help="The secrets of the run's conf, which are not stored.")
@click.option("--latest", is_flag=True, help="Use git bundles as they are now, not at the run's commit.")
@options.isolation
@options.capacity
@debuggable
@options.shared()
@reporting(**NOT_RUN)
def command(
    run_id: str,
    from_tasks: tuple[str, ...],
    only_tasks: tuple[str, ...],
    answers: tuple[tuple[str, Any], ...],
    fakes: tuple[tuple[str, Any], ...],
    conf: dict[str, Any] | None,
    latest: bool,
    isolation: str | None,
    parallelism: int | None,
    pools: tuple[tuple[str, int], ...],
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report:
    """Go on with a run that failed, was interrupted or was killed. RUN_ID may be `last`, which is the default.

    What did not succeed runs again, with all that depends on it, using the code as it is now. The run remembers its
    bundles, its options and its fakes, so give them only to change them. --from and --only also work after a success,
    and may be repeated. Earlier tries stay in the history.

    \b
    Examples:
      coordinator resume
      coordinator resume last --from transform
    """
    with TerminalProject(folders, config_file, isolation) as project:
        start = partial(
            project.api.resume,
            run_id,
            from_tasks=from_tasks,
            only_tasks=only_tasks,
            conf=conf,
            latest=latest,
            parallelism=parallelism,
            pools=dict(pools),
            answers=dict(answers),
            fake=dict(fakes),
        )
        return project.report_on(start, output_format)
