"""The handlers that take and send files."""

from dataclasses import dataclass
from typing import Annotated

from handler_sdk import Columns, File, MediaType, get_current_context, task_handler

DAG = "conformance"

Csv = Annotated[File, MediaType("text/csv")]
SALE = {
    "paid": "boolean",
    "item_id": "integer",
    "weight": "float | None",
    "price": "decimal",
    "Shop name": "string",
    "scan": "binary",
    "day": "date",
    "at": "timestamp",
    "opens": "time",
    "took": "duration",
    "tags": "list",
    "customer": "struct",
    "other": "any | None",
}
Sales = Annotated[File, Columns(SALE)]


@dataclass
class Export:
    parts: list[Csv]


@task_handler(dag_id=DAG)
def write_file(name: str, text: str) -> Csv:
    file = File.new(name)
    file.path.write_text(text, encoding="utf-8")
    return file


@task_handler(dag_id=DAG)
def read_file(file: Csv) -> str:
    return file.path.read_text(encoding="utf-8")


@task_handler(dag_id=DAG)
def echo_export(export: Export) -> Export:
    return export


@task_handler(dag_id=DAG)
def export_paths(paths: list[str]) -> Export:
    return Export([File(path) for path in paths])


@task_handler(dag_id=DAG)
def publish_file(path: str) -> None:
    get_current_context()["ti"].xcom_push("file", File(path))


@task_handler(dag_id=DAG)
def echo_table(sales: Sales) -> Sales:
    return sales
