about: Airflow sends a plain task's model without its aliases. Neither consumer is refused, or gets the default.
files:
  dags/d.py: |
    from airflow.sdk import DAG, task
    from shapes import Parcel

    @task
    def make() -> Parcel:
        return Parcel(weightGrams=250)

    @task.stub
    def by_name(parcel): ...

    @task.stub
    def by_model(parcel): ...

    with DAG("d"):
        parcel = make()
        by_name(parcel)
        by_model(parcel)
  dags/shapes.py: |
    from pydantic import BaseModel, Field

    class Parcel(BaseModel):
        weight_grams: int = Field(0, alias="weightGrams")
  dags/h.py: |
    from typing import TypedDict
    from handler_sdk import task_handler
    from shapes import Parcel

    class Named(TypedDict):
        weight_grams: int

    @task_handler(dag_id="d")
    def by_name(parcel: Named) -> int:
        return parcel["weight_grams"]

    @task_handler(dag_id="d")
    def by_model(parcel: Parcel) -> int:
        return parcel.weight_grams
args: [run, d, --bundle, dags]
expect:
  exit: 0
  state: success
  tasks:
    make: {state: success}
    by_name: {state: success, return_value: 250}
    by_model: {state: success, return_value: 250}
