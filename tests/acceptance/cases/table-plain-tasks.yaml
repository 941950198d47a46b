about: Frames pass between plain tasks and handlers both ways, mapped or not, and a plain neighbour still gets its frame.
files:
  dags/d.py: |
    import pandas as pd
    import pyarrow as pa
    from airflow.sdk import DAG, task

    @task
    def extract() -> pd.DataFrame:
        return pd.DataFrame({"n": [1, 2]})

    @task.stub
    def scale(orders, by): ...

    @task
    def neighbour(orders):
        return int(orders["n"].sum())

    @task
    def each(part: pa.Table):
        return part["n"].to_pylist()

    @task
    def combine(parts: list[pd.DataFrame]):
        return pd.concat(parts)["n"].tolist()

    with DAG("d"):
        orders = extract()
        neighbour(orders)
        parts = scale.partial(orders=orders).expand(by=[10, 100])
        each.expand(part=parts)
        combine(parts)
  dags/h.py: |
    import pyarrow as pa
    from handler_sdk import task_handler

    @task_handler(dag_id="d")
    def scale(orders: pa.Table, by: int) -> pa.Table:
        return pa.table({"n": [n * by for n in orders["n"].to_pylist()]})
args: [run, d, --bundle, dags]
expect:
  exit: 0
  state: success
  tasks:
    extract: {state: success}
    neighbour: {state: success, return_value: 3}
    scale[0]: {state: success}
    scale[1]: {state: success}
    each[0]: {state: success, return_value: [10, 20]}
    each[1]: {state: success, return_value: [100, 200]}
    combine: {state: success, return_value: [10, 20, 100, 200]}
