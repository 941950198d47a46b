"""The first and last steps of the Dag. A data frame crosses as an Arrow file, and never becomes JSON."""

from typing import Annotated

import pandas as pd

from handler_sdk import Columns, task_handler

WATTS = {"bakery": 4200, "library": 900, "pool": 7500}

# Rename a column here or in go/main.go, and `coordinator check` names the edge that breaks.
Readings = Annotated[pd.DataFrame, Columns({"meter": "string", "hour": "timestamp", "watt_hours": "integer | None"})]
Totals = Annotated[pd.DataFrame, Columns({"meter": "string", "watt_hours": "integer"})]


@task_handler(dag_id="tables")
def read_meters(days: int) -> Readings:
    """Makes up an hourly reading for each meter. The pool's are missing on Mondays."""
    hours = pd.date_range("2026-01-01", periods=24 * days, freq="h", tz="UTC")
    readings = pd.concat(
        [pd.DataFrame({"meter": meter, "hour": hours, "watt_hours": watts}) for meter, watts in WATTS.items()],
        ignore_index=True,
    )
    missing = (readings["meter"] == "pool") & (readings["hour"].dt.dayofweek == 0)
    readings["watt_hours"] = readings["watt_hours"].astype("Int64").mask(missing)
    return readings


@task_handler(dag_id="tables")
def name_heaviest(totals: Totals) -> str:
    heaviest = totals.loc[totals["watt_hours"].idxmax()]
    return f"{heaviest['meter']} used the most: {heaviest['watt_hours'] // 1000} kWh"
