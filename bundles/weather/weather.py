"""A daily extract, transform and load that mixes plain tasks, stubs and an operator."""

import csv
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TypedDict

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import Param, dag, get_current_context, task


class Series(TypedDict):
    station: str
    celsius: list[float | None]


class Day(TypedDict):
    station: str
    low: float
    high: float
    mean: float
    dropped: int


class Loaded(TypedDict):
    rows: int
    warmest: str


@task
def extract() -> list[Series]:
    stations: dict[str, list[float | None]] = {}
    with Path(__file__).with_name("readings.csv").open(newline="", encoding="utf-8-sig") as lines:
        for row in csv.DictReader(lines):
            stations.setdefault(row["station"], []).append(float(row["celsius"]) if row["celsius"] else None)
    return [Series(station=station, celsius=celsius) for station, celsius in stations.items()]


@task.stub(retries=1)
def transform(series: Series, plausible: float = 60) -> Day: ...


@task(multiple_outputs=True)
def load(days: list[Day]) -> Loaded:
    """Running a day again replaces its rows."""
    context = get_current_context()
    rows = [{"day": context.get("ds", "undated"), **day} for day in days]
    with closing(sqlite3.connect(Path(tempfile.gettempdir(), context["params"]["database"]))) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS days (day, station, low, high, mean, PRIMARY KEY (day, station))")
        database.executemany("REPLACE INTO days VALUES (:day, :station, :low, :high, :mean)", rows)
    return Loaded(rows=len(rows), warmest=max(days, key=lambda day: day["mean"])["station"])


@dag(schedule="@daily", params={"database": Param("weather.sqlite", type="string")})
def weather() -> None:
    loaded = load(transform.expand(series=extract()))
    BashOperator(task_id="announce", bash_command='echo "warmest: $STATION"', env={"STATION": loaded["warmest"]})


weather()
