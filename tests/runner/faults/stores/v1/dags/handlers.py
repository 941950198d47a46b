"""The store was written with TROUBLE set to `fail`, or to `hang` for the runs that were stopped."""

import os
import time

from handler_sdk import task_handler


def meet_trouble() -> None:
    if os.environ.get("TROUBLE") == "fail":
        raise ConnectionError("the price list is away")
    if os.environ.get("TROUBLE") == "hang":
        print("waiting for the price list")
        time.sleep(600)


@task_handler(dag_id="orders")
def count() -> int:
    print("counted 3 items")
    return 3


@task_handler(dag_id="orders")
def price(items: int) -> float:
    meet_trouble()
    return items * 2.5


@task_handler(dag_id="orders")
def bill(total: float) -> str:
    return f"{total:.2f} €"


@task_handler(dag_id="squares")
def square(number: int) -> int:
    print(f"squaring {number}")
    if number == 2:
        meet_trouble()
    return number * number
