"""Shows in Airflow's UI that a Dag has loaded with a risk, which few would find in the Dag processor's log."""

import textwrap
from collections.abc import Sequence
from typing import Any

from coordinator.airflow.compat import reports
from coordinator.model.diagnostics import Code, Diagnostic
from coordinator.readers.config.environment import masker_for

_TAGS = {
    Code.UNRESOLVED_HANDLER: "unchecked-stubs",
    Code.FALLBACK_VERSION: "fallback-handlers",
    Code.NO_FILE_STORE: "no-file-store",
}
_MOST_LINES = 10


def show_in_ui(dag: Any, warnings: Sequence[Diagnostic]) -> None:
    """As Dag warnings where Airflow has them, and else as tags and in the Dag's documentation.

    Only a message's first line is shown. A build's output differs each time, and would make a new version of the Dag.
    """
    for code, tag in _TAGS.items():
        lines = [warning.message.partition("\n")[0] for warning in warnings if warning.code is code]
        if not lines:
            continue
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
        text = masker_for().mask("\n".join(lines))
        if not reports.add_dag_warning(dag.dag_id, tag, text):
            dag.tags = {*dag.tags, tag}
            # Indented, it is a block of code, and no name in it is read as Markdown.
            dag.doc_md = f"{dag.doc_md or ''}\n\n**{tag}**\n\n{textwrap.indent(text, '    ')}\n".lstrip("\n")
