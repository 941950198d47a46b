"""Usage: on_dbos SHAPE SIZE. Each task is a step of one workflow, recorded in SQLite."""

import asyncio
import sys

from dbos import DBOS

from benchmarks import steps

first, step, last = map(DBOS.step(), (steps.first, steps.step, steps.last))


@DBOS.workflow()
def chain(size: int) -> None:
    began = first()
    for _ in range(size):
        began = step(began)
    last(began)


@DBOS.workflow()
async def fan_out(size: int) -> None:
    began = await DBOS.run_step_async(None, steps.first)
    await asyncio.gather(*(DBOS.run_step_async(None, steps.step, began) for _ in range(size)))
    await DBOS.run_step_async(None, steps.last, began)


if __name__ == "__main__":
    DBOS(config={"name": "benchmark", "system_database_url": "sqlite:///dbos.sqlite", "run_admin_server": False})
    DBOS.launch()
    if sys.argv[1] == "chain":
        chain(int(sys.argv[2]))
    else:
        asyncio.run(fan_out(int(sys.argv[2])))
    DBOS.destroy()
