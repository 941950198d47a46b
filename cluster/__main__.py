"""Start an Airflow cluster on 127.0.0.1, run every Dag once, and stop it.

With neither --config nor --bundle, it runs the examples.
"""

import argparse
import contextlib
import functools
import math
import os
import signal
import sys
from collections import Counter
from pathlib import Path

from cluster.deployment import AIRFLOW, REPOSITORY, Cluster, running
from cluster.processes import ClusterError
from coordinator.model.diagnostics import DiagnosticError

_EXAMPLES = Path("config/airflow.cfg"), [Path("bundles", name) for name in ("weather", "polyglot", "tables")]

say = functools.partial(print, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/cluster", description=__doc__)
    parser.add_argument("--config", type=Path, help="an airflow.cfg that lists bundles and routes")
    parser.add_argument("--bundle", type=Path, action="append", default=[], help="a folder of Dags; repeatable")
    parser.add_argument("--airflow", default=AIRFLOW, metavar="VERSION", help=f"default: {AIRFLOW}")
    parser.add_argument("--stay", action="store_true", help="then keep running until interrupted")
    options = parser.parse_args()
    config, bundles = options.config, options.bundle
    if not config and not bundles:
        os.chdir(REPOSITORY)
        config, bundles = _EXAMPLES
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with running(config, [path.resolve() for path in bundles], say, options.airflow) as cluster:
            say(f"Airflow is at {cluster.api.url} (user admin, password {cluster.password})")
            has_passed = _run_all(cluster)
            if options.stay:
                with contextlib.suppress(KeyboardInterrupt):
                    say("interrupt this command to stop the cluster")
                    cluster.processes.wait_for("an interrupt", lambda: None, math.inf)
            say("stopping")
    except (ClusterError, DiagnosticError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 1
    return 0 if has_passed else 1


def _run_all(cluster: Cluster) -> bool:
    for error in cluster.errors:
        say(f"{error['file']}:{error['line']}: error[{error['code']}]: {error['message']}")
    runs = {dag_id: cluster.api.trigger(dag_id) for dag_id in cluster.dag_ids}
    verdicts = []
    for dag_id, run in runs.items():
        verdicts.append(cluster.processes.wait_for(dag_id, functools.partial(cluster.api.verdict, run)))
        states = Counter(instance["state"] for instance in cluster.api.instances(run))
        say(f"{dag_id}: {verdicts[-1]} ({', '.join(f'{count} {state}' for state, count in states.items())})")
    return not cluster.errors and set(verdicts) == {"success"}


sys.exit(main())
