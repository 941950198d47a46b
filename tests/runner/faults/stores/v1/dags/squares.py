from airflow.sdk import dag, task


@task
def numbers() -> list[int]:
    return [1, 2, 3]


@task.stub
def square(number: int) -> int: ...


@dag
def squares() -> None:
    square.expand(number=numbers())


squares()
