"""The first step of the Dag. Trip ids are above 2**53, where a careless JSON reader would round them."""

import csv
from pathlib import Path
from typing import TypedDict

from handler_sdk import task_handler


class Trip(TypedDict):
    trip_id: int
    station: str
    seconds: int
    member: bool


@task_handler(dag_id="polyglot")
def read_trips() -> list[Trip]:
    with Path(__file__).with_name("trips.csv").open(newline="", encoding="utf-8-sig") as lines:
        return [
            Trip(
                trip_id=int(row["trip_id"]),
                station=row["station"],
                seconds=int(row["seconds"]),
                member=row["member"] == "yes",
            )
            for row in csv.DictReader(lines)
        ]
