"""The handlers of the Dag in sales.yaml."""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

from handler_sdk import SkipTask, get_current_context, task_handler

Region = Literal["north", "south"]


class Order(TypedDict):
    region: str
    product: str
    cents: int


@dataclass
class Summary:
    region: Region
    cents: int
    best_seller: str


@task_handler(dag_id="sales")
def read_orders(file: str) -> list[Order]:
    with Path(__file__).with_name(file).open(newline="", encoding="utf-8-sig") as lines:
        rows = list(csv.DictReader(lines))
    kept = [row for row in rows if row["refunded"] == "no"]
    print(f"{len(kept)} orders, leaving out {len(rows) - len(kept)} that were refunded")
    return [
        Order(region=row["region"], product=row["product"], cents=int(row["quantity"]) * int(row["unit_cents"]))
        for row in kept
    ]


@task_handler(dag_id="sales", task_id="summarise_north")
@task_handler(dag_id="sales", task_id="summarise_south")
def summarise(orders: list[Order], region: Region) -> Summary:
    takings: Counter[str] = Counter()
    for order in orders:
        if order["region"] == region:
            takings[order["product"]] += order["cents"]
    if not takings:
        raise SkipTask(f"the {region} sold nothing")
    return Summary(region, takings.total(), takings.most_common(1)[0][0])


@task_handler(dag_id="sales")
def compare(first: Summary, second: Summary) -> str:
    behind, ahead = sorted((first, second), key=lambda summary: summary.cents)
    lead = (ahead.cents - behind.cents) / 100
    verdict = f"the {ahead.region} leads the {behind.region} by {lead:.2f}, and sells most in {ahead.best_seller}"
    print(f"{get_current_context().get('ds', 'today')}: {verdict}")
    return verdict
