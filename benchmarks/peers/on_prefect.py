"""Usage: on_prefect SHAPE SIZE. Prefect starts its own temporary server, on SQLite."""

import sys

import prefect

from benchmarks import steps

first, step, last = map(prefect.task, (steps.first, steps.step, steps.last))


@prefect.flow
def work(shape: str, size: int) -> None:
    began = first()
    if shape == "chain":
        for _ in range(size):
            began = step(began)
    else:
        step.map([began] * size).wait()
    last(began)


if __name__ == "__main__":
    work(sys.argv[1], int(sys.argv[2]))
