# ruff: noqa
# fmt: off
import functools
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, TypedDict

import pyarrow as pa
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, get_current_context, task, task_group

class Row(TypedDict):
    shop: str
    size: int

@dataclass
class Order:
    total: float

def retrying(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return [function(*args, session=None, **kwargs)]
    return wrapper

@task
def text() -> str: ...
@task
def texts() -> list[str]: ...
@task
def maybe() -> int | None: ...
@task
def flag() -> bool: ...
@task
def nothing() -> None: ...
@task
def rows() -> list[Row]: ...
@task
def row() -> Row: ...
@task
def says_none() -> None: return sorted([1])
@task
def says_text() -> str: return ["a"]
@task
def untyped_number(): return 3
@task
@retrying
def wrapped(session=None) -> str: ...
@task
def number(n: int) -> int: ...
@task
def numbers(ns: list[int]): ...
@task
def region(name: Literal["north", "south"]): ...
@task
def pair(shop, size=0): ...
@task
def only_shop(shop): ...
@task_group
def per_item(item): only_shop(item)

with DAG("annotations", params={"n": 1, "name": "north"}):
    number(text())  # <- annotation-mismatch
    number("ten")  # <- annotation-mismatch
    number("{{ params.n }}")  # <- annotation-mismatch
    numbers([1, "two"])  # <- annotation-mismatch
    region("nort")  # <- annotation-mismatch
    number.expand(n=texts())  # <- annotation-mismatch
    number.expand(n=[1, "two"])  # <- annotation-mismatch
    number(number.expand(n=[1]))  # <- annotation-mismatch
    numbers(number.expand(n=[1]))
    number(maybe()), number(flag()), number(nothing()), number(None), number(True), numbers((1, 2))
    numbers(wrapped())
    number(row()["shop"])  # <- annotation-mismatch
    number(row()["size"])
    region("{{ params.name }}")

with DAG("native", params={"n": 1}, render_template_as_native_obj=True):
    number("{{ params.n }}")

with DAG("mapping"):
    pair.expand(shop=text())  # <- unmappable-result
    pair.expand(shop=untyped_number())  # <- unmappable-result
    pair.expand(shop=only_shop(1))  # <- unmappable-result
    pair.expand(shop=texts()), pair.expand(shop=wrapped()), pair.expand(shop=number.expand(n=[1]))
    pair.expand(shop=says_none()), pair.expand(shop=says_text())
    pair.expand(size=[1])  # <- call-mismatch
    pair.expand_kwargs([{"shop": "a", "sise": 1}])  # <- call-mismatch sise
    pair.expand_kwargs([{"shop": "a"}, {"size": 1}])  # <- call-mismatch
    only_shop.expand_kwargs(rows())  # <- call-mismatch
    pair.expand_kwargs(rows()), pair.partial(shop="a").expand(size=[1])
    BashOperator.partial(task_id="no_command").expand(env=[{}])  # <- call-mismatch
    BashOperator.partial(task_id="typo").expand_kwargs([{"bash_comand": "ls"}])  # <- call-mismatch bash_comand
    BashOperator.partial(task_id="right").expand(bash_command=["ls"])

with DAG("filled_by_default_args", default_args={"shop": "a", "bash_command": "ls"}):
    BashOperator.partial(task_id="right").expand(env=[{}])

def load(table, limit=10, *, ds): ...
def anything(table, *rest, **context): ...
def old(execution_date): ...

with DAG("callables"):
    PythonOperator(task_id="a", python_callable=load)  # <- call-mismatch
    PythonOperator(task_id="b", python_callable=load, op_args=[1, 2, 3])  # <- call-mismatch
    PythonOperator(
        task_id="c",
        python_callable=load,
        op_kwargs={"table": "t", "limt": 1},  # <- call-mismatch limt
    )
    PythonOperator(task_id="d", python_callable=anything, op_kwargs={"tabel": 1})  # <- call-mismatch tabel
    PythonOperator(task_id="e", python_callable=old)  # <- call-mismatch
    PythonOperator.partial(task_id="f", python_callable=load).expand(op_args=[[1], []])  # <- call-mismatch
    PythonOperator(task_id="g", python_callable=load, op_args=["t"], op_kwargs={"shared_with_others": 1})
    PythonOperator(task_id="h", python_callable=anything, op_args=[1, 2, 3], op_kwargs={"more": 1})
    PythonOperator(task_id="i", python_callable=load, op_kwargs=rows())
    PythonOperator(task_id="j", python_callable=load, op_args=texts())
    PythonOperator(task_id="k", python_callable=retrying(lambda session: 1))
    PythonOperator(task_id="l", python_callable=functools.partial(load, "t"))

@task.stub
def last_day() -> date: ...
@task.stub
def last_order() -> Order: ...
@task
def takes_date(day: date | None): ...
@task
def takes_orders(order: Order): ...
@task
def reads_year(day): return day.year
@task
def reads_json(day, order: dict): return day.split("-"), order.get("total")

with DAG("from_handlers"):
    day, order = last_day(), last_order()
    takes_date(day)  # <- unconverted-result
    takes_orders(order)  # <- unconverted-result
    reads_year(day)  # <- unconverted-result
    reads_json(day, order)

@task.stub
def unhandled(n: int): ...

with DAG("stubs_alone"):
    unhandled("ten")  # <- unresolved-handler, annotation-mismatch
    unhandled(text())  # <- unresolved-handler, annotation-mismatch
    unhandled(1)  # <- unresolved-handler


@task
def sold() -> Annotated[pa.Table, pa.schema({"shop": pa.string(), "amount_eur": pa.float64()})]: ...

@task
def adds_amounts(sales: Annotated[pa.Table, pa.schema({"amount": pa.float64()})]): ...

@task
def counts_shops(sales: Annotated[pa.Table, pa.schema({"shop": pa.string()})]): ...

@task
def prices() -> dict[str, Decimal]: ...

@task
def books(prices: dict[str, Decimal]): ...

@task
def charts(prices: dict[str, float]): ...

with DAG("columns_and_decimals"):
    adds_amounts(sold())  # <- annotation-mismatch
    counts_shops(sold())
    books(prices())  # <- rounded-decimal
    charts(prices())
