"""Usage: on_dagster SHAPE SIZE in-memory|in-process|multiprocess. The last two keep a SQLite instance."""

import sys
from pathlib import Path
from typing import Any

import dagster

from benchmarks import steps


def define(shape: str, size: int) -> Any:
    first, step = dagster.op(steps.first), dagster.op(steps.step)

    @dagster.op(ins={"after": dagster.In(dagster.Nothing)})
    def last(began: float) -> None:
        steps.last(began)

    @dagster.job
    def work() -> None:
        value = began = first()
        results = []
        for _ in range(size):
            value = step(value if shape == "chain" else began)
            results.append(value)
        last(began, after=[value] if shape == "chain" else results)

    return work


def main(shape: str, size: int, mode: str) -> None:
    if mode == "in-memory":
        define(shape, size).execute_in_process()
        return
    with dagster.DagsterInstance.local_temp(str(Path.cwd()), overrides={"telemetry": {"enabled": False}}) as instance:
        if mode == "in-process":
            define(shape, size).execute_in_process(instance=instance)
        else:
            job = dagster.build_reconstructable_job("benchmarks.peers.on_dagster", "define", (shape, size))
            dagster.execute_job(job, instance, raise_on_error=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
