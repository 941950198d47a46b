"""Makes the answer to `Describe` from what a fork server has loaded.

Its `extension` is one line of JSON, with what each step read, and after it a `DescribeResponse` of each step's own.
"""

import json
import os
import sys
from typing import Any

from handler_sdk._host.messages import AIRFLOW_STEP, FileReport, LoadResult, utf8
from handler_sdk._host.server.settings import Settings
from handler_sdk._protocol import host_pb2 as pb


def empty_description() -> pb.DescribeResponse:
    sdk = f"handler_sdk on Python {sys.version.split()[0]}"
    return pb.DescribeResponse(protocol_version=1, language="python", sdk=sdk, isolates_tries=True)


def description_of(loaded: LoadResult, isolation: str, root: str, settings: Settings) -> pb.DescribeResponse:
    whole, steps, parts = empty_description(), [], []
    for step, report in loaded.reports.items():
        own = pb.DescribeResponse(
            language="python", handlers=report.handlers, load_errors=report.load_errors, extension=report.extension
        )
        parts.append(own.SerializeToString())
        file = "" if step == AIRFLOW_STEP else step
        steps.append(
            _reads(report) | {"file": file, "size": len(parts[-1]), "declared_by": list(map(utf8, report.declared_by))}
        )
        if not settings.is_apart:
            whole.handlers.extend(own.handlers)
            whole.load_errors.extend(own.load_errors)
    header = json.dumps({"shared": _reads(loaded.shared), "steps": steps})
    whole.extension = b"".join([header.encode(), b"\n", *parts])
    if isolation in ("fork", "") and not settings.is_apart:
        whole.notices.extend(_notice(file, hazard, root) for file, hazard in loaded.hazards.items())
    return whole


def _reads(report: FileReport) -> dict[str, Any]:
    """A name that is not UTF-8 cannot be sent, so what it stands for cannot be compared later."""
    inputs = {key: state for key, state in report.inputs.items() if utf8(key) == key}
    variables = [name for name in report.variables if utf8(name) == name]
    is_whole = len(inputs) + len(variables) == len(report.inputs) + len(report.variables)
    doubt = report.doubt if is_whole else "reads something whose name is not UTF-8"
    return {"inputs": inputs, "variables": variables, "doubt": doubt, "varies": report.varies}


def _notice(file: str, hazard: str, root: str) -> str:
    """Tells the user why tries that need `file` are slower, and what to do about it."""
    if file == AIRFLOW_STEP:
        subject = "Airflow's operators and plug-ins"
    else:
        subject = f"`{os.path.relpath(file, root)}`" if file else "one of the bundle's files"
    return (
        f"importing {subject} {hazard}, so each try that needs it imports it again instead of forking; to save that "
        "time, move the cause into the functions that need it, or those functions into a file of their own"
    )
