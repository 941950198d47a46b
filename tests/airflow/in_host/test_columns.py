"""The columns that plain tasks annotate, in a run."""


def test_they_hold_beside_a_handler_and_only_explain_a_failure_between_plain_tasks(project, pipeline):
    project.handlers("""
        import pandas as pd

        @handler
        def make(name: str) -> pd.DataFrame:
            return pd.DataFrame({name: [1.5]})

        @handler
        def count(orders: pd.DataFrame) -> int:
            return len(orders)

        @handler
        def count_again(orders: pd.DataFrame) -> int:
            return len(orders)
    """)
    pipeline("""
        from pathlib import Path
        from typing import Annotated
        import pandas as pd
        from handler_sdk import Columns

        Orders = Annotated[pd.DataFrame, Columns({"amount": "float"})]

        @task.stub
        def make(name): ...

        @task.stub
        def count(orders): ...

        @task.stub
        def count_again(orders): ...

        @task
        def extract(name) -> Orders:
            return pd.DataFrame({name: [1.5]})

        @task
        def size(orders: Orders):
            return len(orders)

        @task
        def sizes(parts: list[Orders]):
            return len(parts)

        @task
        def total(orders: Orders):
            return float(orders["amount"].sum())

        def note(context):
            Path(f"failed-{context['ti'].task_id}").touch()

        with DAG("d", default_args={"retries": 1, "retry_delay": timedelta(0), "on_failure_callback": note}):
            count(extract.override(task_id="honest")("amount"))
            count_again(extract.override(task_id="wrong")("amounts"))
            made = make.expand(name=["amount", "amounts"])
            size.override(task_id="each").expand(orders=made)
            sizes(made)
            renamed = extract.override(task_id="renamed")("amounts")
            size(renamed)
            total.override(retries=0)(renamed)
    """)

    run = project.json("run", "d")

    lacks = "the table lacks the column `amount` (it has `amounts`)"
    errors = {name: task["error"] for name, task in run.tasks.items() if task["state"] == "failed"}
    assert errors == {
        "wrong": f"the result does not have the columns that `extract` declares: {lacks}",
        "each[1]": f"the argument `orders` does not have the columns that `size` declares: {lacks}\n"
        "`orders` comes from the task `make`",
        "sizes": f"the argument `parts` does not have the columns that `sizes` declares: at `[1]`, {lacks}\n"
        "`parts` comes from the task `make`",
        "total": f"KeyError: 'amount'\nthe argument `orders` does not have the columns that `total` declares: {lacks}\n"
        "`orders` comes from the task `renamed`",
    }
    assert [run.values[name] for name in ("count", "each[0]", "size")] == [1, 1, 1]
    called_back = {path.name.removeprefix("failed-") for path in project.root.glob("failed-*")}
    assert called_back == {"wrong", "each", "sizes", "total"}
    assert {run.tasks[name]["try_number"] for name in errors} == {1}
