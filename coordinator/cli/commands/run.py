from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from coordinator.cli import completions, options
from coordinator.cli.output import Report, announce, reporting
from coordinator.cli.running import REFUSED, Request, origin_of, run_dag
from coordinator.cli.watch import Round, Watch
from coordinator.model.diagnostics import Code
from coordinator.readers.config.load import Config, load_config
from coordinator.runner.fingerprints import fingerprints
from coordinator.workspace.dependencies import files_affecting
from coordinator.workspace.workspace import Inventory, Workspace


@click.command("run", short_help="Check a Dag and run it.")
@click.argument("dag_id", shell_complete=completions.dag_ids)
@options.conf
@options.logical_date
@options.isolation
@options.capacity
@click.option("--watch", is_flag=True, help="Run it again after each edit to the Dag or its handlers.")
@options.shared()
@reporting(dag_id=None, **REFUSED)
def command(
    dag_id: str,
    conf: dict[str, Any] | None,
    logical_date: datetime | None,
    isolation: str | None,
    parallelism: int | None,
    pools: tuple[tuple[str, int], ...],
    watch: bool,
    folders: tuple[Path, ...],
    config_file: Path | None,
    output_format: str,
) -> Report | int:
    """Check a Dag and, if it has no errors, run it on this machine.

    States, results and logs are kept in $COORDINATOR_HOME, by default ./.coordinator. Ctrl-C cancels the run.

    \b
    Examples:
      coordinator run sales --conf '{"region": "eu"}' --logical-date 2026-03-01
      coordinator run sales --watch
    """

    def run(config: Config, inventory: Inventory) -> Report:
        origin = origin_of(config, inventory, folders, dict(pools), parallelism, isolation)
        return run_dag(inventory, config.limits, Request(dag_id, conf or {}, logical_date, origin, output_format))

    if watch:
        rounds = Watch(
            lambda: load_config(config_file, folders), isolation, output_format, {"dag_id": dag_id, **REFUSED}
        )
        return rounds.follow(_Reruns(dag_id, run).answer)
    config = load_config(config_file, folders)
    with Workspace(config, isolation=isolation, announce=announce) as workspace:
        return run(config, workspace.load())


class _Reruns:
    """Runs the Dag in those rounds in which something that it depends on has changed."""

    def __init__(self, dag_id: str, run: Callable[[Config, Inventory], Report]) -> None:
        self._dag_id = dag_id
        self._run = run
        self._files: set[str] = set()
        self._standing: object = None

    def answer(self, round_: Round) -> Report | None:
        loaded = round_.inventory.dags.get(self._dag_id)
        files = files_affecting(loaded, round_.files) if loaded else set()
        standing = self._standing_in(round_)
        is_touched = standing != self._standing or bool(round_.edited & (files | self._files))
        self._files, self._standing = files, standing
        if is_touched:
            return self._run(round_.config, round_.inventory)
        if round_.has_edited_code:
            announce(f"That edit does not touch `{self._dag_id}`.")
        return None

    def _standing_in(self, round_: Round) -> object:
        """What else decides the run. While the Dag or a handler is missing, any file's error may be the cause."""
        diagnostics, loaded = round_.inventory.diagnostics, round_.inventory.dags.get(self._dag_id)
        is_whole = loaded and not any(
            (d.code, d.dag_id) == (Code.UNRESOLVED_HANDLER, self._dag_id) for d in diagnostics
        )
        suspects = [] if is_whole else [d for d in diagnostics if d.is_error and d.dag_id in (None, self._dag_id)]
        return round_.config, suspects, loaded and (loaded.errors, fingerprints(loaded.dag), set(loaded.handlers))
