"""The handlers of the Dag `invoices`, which is in another bundle."""

import csv
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from handler_sdk import FailTask, task_handler


@dataclass
class Tier:
    up_to: int | None
    """In gigabytes. None has no ceiling."""
    cents: int


@dataclass
class Invoice:
    account: str
    gigabytes: int
    cents: int


@task_handler(dag_id="invoices")
def total_usage(first_day: date, last_day: date) -> dict[str, int]:
    totals: Counter[str] = Counter()
    with Path(__file__).with_name("usage.csv").open(newline="", encoding="utf-8-sig") as lines:
        for row in csv.DictReader(lines):
            if first_day <= date.fromisoformat(row["day"]) <= last_day:
                totals[row["account"]] += int(row["gigabytes"])
    return totals


@task_handler(dag_id="invoices")
def bill(gigabytes: dict[str, int], tiers: list[Tier]) -> list[Invoice]:
    return [Invoice(account, used, price(used, tiers)) for account, used in sorted(gigabytes.items())]


def price(gigabytes: int, tiers: list[Tier]) -> int:
    billed = cents = 0
    for tier in tiers:
        ceiling = gigabytes if tier.up_to is None else min(gigabytes, tier.up_to)
        cents += (ceiling - billed) * tier.cents
        billed = ceiling
    if billed < gigabytes:
        raise FailTask(f"no tier covers {gigabytes} gigabytes")
    return cents
