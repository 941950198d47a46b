from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.running import REFUSED, Request, origin_of, run_as_json, run_dag
from coordinator.model.diagnostics import Code, DiagnosticError
from coordinator.model.masking import redact
from coordinator.model.run import State
from coordinator.readers.config.load import home
from coordinator.runner.resume import config_of, restored_conf
from coordinator.runner.store.runs import LATEST, RunStore
from coordinator.workspace.workspace import Workspace


@click.command("resume", short_help="Go on with a run that did not succeed.")
@click.argument("run_id", default=LATEST, shell_complete=completions.run_ids)
@click.option("--conf", type=options.JsonObject(), help="The secrets of the run's conf, which are not stored.")
@click.option("--latest", is_flag=True, help="Use git bundles as they are now, not at the run's commit.")
@options.isolation
@options.capacity
@options.shared()
@reporting(dag_id=None, **REFUSED)
def command(
    run_id: str,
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

    Tasks that succeeded keep their results. The rest run with the code as it is now. The run remembers its bundles
    and its options, so give them only to change them.
    """
    with RunStore(home()) as history:
        record = history.claim(history.find(run_id))
        # It may have gone on, in another process, until the claim.
        run = record.run = history.find(record.run.run_id)
        if run.state is State.RUNNING:
            run.state, run.interrupted = State.FAILED, True
        if run.state is State.SUCCESS:
            text = f"Nothing to resume: the run {run.run_id} of `{run.dag_id}` succeeded"
            return Report(0, data=run_as_json(record, record.instances()), text=text)
        conf = restored_conf(run.conf, conf)
        if redact(conf) != run.conf:
            message = "a run keeps its conf: --conf may only give its secrets again"
            raise DiagnosticError(Code.USAGE, message, hint="start a new run to change it")
        earlier = run.origin
        config = config_of(earlier, config_file, folders)
        isolation = isolation or earlier.isolation
        versions = {} if latest else earlier.versions
        with Workspace(config, isolation=isolation, announce=announce, versions=versions) as workspace:
            for bundle in workspace.bundles:
                if bundle.version and bundle.name in versions:
                    announce(f"`{bundle.name}` is at the run's commit, {bundle.version[:12]}; --latest moves it on")
            inventory = workspace.load()
            origin = origin_of(
                config, inventory, folders, earlier.pools | dict(pools), parallelism or earlier.parallelism, isolation
            )
            run.origin = (
                origin
                if config_file or folders
                else replace(origin, directory=earlier.directory, config=earlier.config, folders=earlier.folders)
            )
            return run_dag(inventory, config.limits, Request(run.dag_id, conf, None, run.origin, output_format), record)
