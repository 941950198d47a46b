"""Imports a bundle's files in order to describe them, and notes in each file's report what it read."""

from collections.abc import Callable
from types import TracebackType

from handler_sdk._host.messages import AIRFLOW_STEP, FileReport, utf8
from handler_sdk._host.runtime.forking import ForkGuard
from handler_sdk._host.runtime.program import Program
from handler_sdk._host.runtime.reads import Reads, being_described, lookups_among
from handler_sdk._host.runtime.separation import Separator
from handler_sdk._host.runtime.time_limit import ImportTimeout
from handler_sdk._host.runtime.withheld import Withheld
from handler_sdk._protocol.inputs import AIRFLOWS_VALUES, CONNECTION_PREFIX

_PASSING_FAULTS = (ImportTimeout, MemoryError, OSError, KeyboardInterrupt, Withheld)


def describe_together(program: Program, guard: ForkGuard | None) -> dict[str, FileReport]:
    """The files stay imported, for workers to be forked from."""

    def watching(step: str, work: Callable[[], object]) -> None:
        guard.watch(step, work) if guard else work()

    for step in program.steps:
        _take(program, step, Reads(), watching)
    return dict(program.reports)


def describe_apart(program: Program) -> dict[str, FileReport]:
    """Each file as if it were the only one. Those that this process cannot be trusted with get no report."""
    importer, reports = program.importer, {}
    separator = Separator(importer.observer, importer.is_in_project)
    for file in program.steps[:-1]:
        separator.begin(file, reads := Reads())
        error = _take(program, file, reads, lambda step, work: work())
        # A module may fail only when it is executed twice, as one that registers a metric with a library does.
        if isinstance(error, ImportError) or importer.executed_twice.isdisjoint(_modules_in(error)):
            reports[file] = program.reports[file]
        # A library may be left half imported.
        if isinstance(error, ImportTimeout):
            break
        making_dags = program.extension.forget() if program.extension else set()
        separator.end({*importer.declaring, *making_dags})
        importer.forget()
        # Those of the files that it imported. They will be described in their turn.
        program.reports.clear()
    return reports


def shared_report(program: Program) -> FileReport:
    shared = program.importer.observer.total_shared()
    return _with_reads(FileReport(looked_up=lookups_among(shared.variables)), shared)


def _take(
    program: Program, step: str, reads: Reads, watching: Callable[[str, Callable[[], object]], object]
) -> BaseException | None:
    observer, errors = program.importer.observer, []
    with observer.scope(reads, runs_users_code=step != AIRFLOW_STEP):
        watching(step, lambda: errors.append(program.take(step)))
    [error] = errors
    program.time_limit.announce(None)
    # It may have been imported already, for an earlier file.
    reads.uses.update(one for one in observer.modules.values() if one.module is program.importer.modules.get(step))
    being_described[:] = [on_import := reads.total()]
    looked_up = {name: value for name, value in on_import.variables.items() if name.startswith(AIRFLOWS_VALUES)}
    # A library that it imported may have looked one up, too.
    by_libraries = {} if step == AIRFLOW_STEP else lookups_among(observer.shared.variables)
    with observer.scope(reads, runs_users_code=False):
        watching(AIRFLOW_STEP, lambda: program.show_to_extension(step))
    being_described.clear()
    if isinstance(error, _PASSING_FAULTS) or (error and program.bundle.refused):
        reads.doubt = "fails for a reason that may pass"
    report = _with_reads(program.reports[step], reads.total())
    report.looked_up = by_libraries | lookups_among(looked_up)
    if any(name.startswith(CONNECTION_PREFIX) for name in looked_up) or (looked_up and report.doubt):
        report.varies = report.varies or "reads a connection or a secrets backend"
    if program.importer.has_library_handlers:
        # A library declares its handlers once in a process, so the files that import it later seem to have none.
        observer.shared.doubt = "loads a library that declares handlers"
    return error


def _with_reads(report: FileReport, reads: Reads) -> FileReport:
    report.inputs, report.variables = reads.inputs, sorted(reads.variables)
    report.doubt, report.varies = utf8(reads.doubt), reads.varies
    return report


def _modules_in(error: BaseException | None) -> set[str]:
    """The files whose top-level code was running when it was raised."""
    files = set()
    entry: TracebackType | None = error.__traceback__ if error else None
    while entry:
        if entry.tb_frame.f_code.co_name == "<module>":
            files.add(entry.tb_frame.f_code.co_filename)
        entry = entry.tb_next
    return files
