"""The handlers whose types have a form of their own."""

from typing import Annotated

from pydantic import AfterValidator, Base64Bytes, BaseModel, Field, PlainSerializer

from handler_sdk import task_handler

DAG = "conformance"

OneWayPercent = Annotated[float, PlainSerializer(lambda share: share * 100, return_type=float)]
Percent = Annotated[OneWayPercent, AfterValidator(lambda sent: sent / 100)]


class Settings(BaseModel):
    retries: int = Field(alias="retryCount")
    limit: int | None = None


class Half(BaseModel):
    share: Percent
    fraction: float


class Gauge(BaseModel):
    level: OneWayPercent


@task_handler(dag_id=DAG)
def echo_counts(counts: dict[int, int]) -> dict[int, int]:
    return counts


@task_handler(dag_id=DAG)
def reverse_bytes(data: Base64Bytes) -> Base64Bytes:
    return data[::-1]


@task_handler(dag_id=DAG)
def echo_settings(settings: Settings) -> Settings:
    return settings


@task_handler(dag_id=DAG)
def halve(share: Percent) -> Half:
    return Half.model_construct(share=share / 2, fraction=share / 2)


@task_handler(dag_id=DAG)
def echo_gauge(gauge: Gauge) -> Gauge:
    return gauge
