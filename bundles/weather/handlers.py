"""The handler of the stub in weather.py. It needs no Airflow."""

from dataclasses import dataclass
from statistics import fmean

from handler_sdk import SkipTask, task_handler


@dataclass
class Series:
    station: str
    celsius: list[float | None]


@dataclass
class Day:
    station: str
    low: float
    high: float
    mean: float
    dropped: int


@task_handler(dag_id="weather")
def transform(series: Series, plausible: float) -> Day:
    """Gaps and sensor faults are dropped, and counted."""
    good = [value for value in series.celsius if value is not None and abs(value) <= plausible]
    if not good:
        raise SkipTask(f"{series.station} has no usable readings")
    return Day(series.station, min(good), max(good), round(fmean(good), 1), len(series.celsius) - len(good))
