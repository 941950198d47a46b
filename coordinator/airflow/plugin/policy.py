"""The entry point. Every `import airflow` runs this file, so all else is imported when a Dag with stubs needs it.

Airflow reads the hooks while this module may still be loading, so it must not be imported above them.
Nothing here may raise as it is imported, or for a Dag that has no stubs, on any release of Airflow.
"""

import contextlib
import os
import sys
from typing import Any

import pluggy

from coordinator.airflow import _is_in_host
from coordinator.airflow.compat import aliases
from coordinator.airflow.compat.stubs import is_stub, stub_class

_hook = pluggy.HookimplMarker("airflow.policy")


@_hook(tryfirst=True)
def get_dagbag_import_timeout(dag_file_path: str) -> None:
    """The only hook that Airflow calls before it imports a Dag file. With no answer, it asks the next."""
    # What fails here is reported by `dag_policy`, to the Dags that it matters to.
    with contextlib.suppress(Exception):
        from coordinator.airflow.compat.releases import release

        if release.runs_stubs and _is_for_checking():
            from coordinator.airflow.dags.call_sites import record_call_sites

            record_call_sites()


@_hook(trylast=True)
def dag_policy(dag: Any) -> None:
    """Last, so that it sees the queues that the deployment's own policy has set."""
    stubs = list(filter(is_stub, dag.tasks))
    if not stubs or _is_in_host():
        return
    try:
        from coordinator.airflow.compat import core
    except ImportError:
        # Airflow 2, in which the plug-in does nothing.
        return
    from coordinator.model.diagnostics import DiagnosticError

    try:
        core.require_all()
        from coordinator.airflow.plugin.execute import implement_stubs
        from coordinator.airflow.plugin.plain_tasks import pass_files
        from coordinator.airflow.plugin.stub_call import note_names

        _require_stubs_to_reach_us(stubs)
        for cls in set(map(stub_class, stubs)):
            implement_stubs(cls)
        note_names(dag)
        pass_files()
        if _is_for_checking():
            from coordinator.airflow.plugin.parse_checks import validate
            from coordinator.airflow.plugin.patches import allow_mapped_arguments

            allow_mapped_arguments()
            validate(dag)
    except (ImportError, AttributeError) as error:
        if not _defer_until_restart(dag):
            _refuse(stubs, str(core.unsupported(error).diagnostic))
    except DiagnosticError as error:
        _refuse(stubs, str(error.diagnostic))


def _defer_until_restart(dag: Any) -> bool:
    """True if a parse has failed on a mix of two versions' modules, which must not disable the Dag."""
    greeting = sys.modules.get("coordinator.hosts.daemon.greeting")
    notices = sys.modules.get("coordinator.airflow.plugin.notices")
    if not (greeting and notices and _is_for_checking() and greeting.was_upgraded()):
        return False
    from coordinator.model.diagnostics import Code, Diagnostic

    message = "the stubs were not checked, because task-coordinator has been upgraded; restart the Dag processor"
    notices.show_in_ui(dag, [Diagnostic(Code.UNRESOLVED_HANDLER, message)])
    return True


def _require_stubs_to_reach_us(stubs: list[Any]) -> None:
    from coordinator.airflow.plugin.settings import Deployment
    from coordinator.model.diagnostics import DiagnosticError
    from coordinator.readers.config.queues import stubs_taken_over

    if (problem := stubs_taken_over()) and not all(Deployment().route(stub).foreign_classpath for stub in stubs):
        raise DiagnosticError(problem.code, problem.message, hint=problem.hint)


def _refuse(stubs: list[Any], message: str) -> None:
    """A parse gets an import error. On a worker only the stubs fail, and the Dag's other tasks go on."""
    from airflow.exceptions import AirflowClusterPolicyViolation

    from coordinator.airflow.compat.releases import release

    def execute(self: Any, context: Any) -> None:
        raise release.exceptions.AirflowFailException(message)

    # Where the plug-in does not work, a stub with a queue of its own may well be for a worker in another language.
    may_be_foreign = not release.runs_stubs and all(stub.queue not in (None, "default") for stub in stubs)
    if _is_for_checking() and not may_be_foreign:
        raise AirflowClusterPolicyViolation(message) from None
    for stub in stubs:
        stub_class(stub).execute = execute


def _is_for_checking() -> bool:
    """False on a worker, where a refused Dag would fail all its tasks, and the host checks the arguments anyway."""
    from airflow.sdk import get_parsing_context

    return get_parsing_context().task_id is None and not _is_in_host()


def _before_fork() -> None:
    """A worker forks for each task, and the Dag processor for each parse."""
    if "airflow.sdk.execution_time.supervisor" not in sys.modules or _is_in_host():
        return
    with contextlib.suppress(Exception):
        from coordinator.airflow.compat import core, reports

        core.require_stub_support()
        reports.clear_errors_with_their_loader()
        # Every stub would otherwise spend 20 ms on these imports.
        from coordinator.airflow.plugin import execute, notices, plain_tasks  # noqa: F401

        core.require_all()
        execute.implement_stubs(core.stub_operator())


with contextlib.suppress(Exception):
    aliases.install()
os.register_at_fork(before=_before_fork)
