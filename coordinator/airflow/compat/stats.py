"""Airflow's metrics. Each name is looked up when it is used, so a release that lacks one only loses the metrics."""


def initialize() -> None:
    from airflow.sdk.configuration import conf
    from airflow.sdk.observability import stats
    from airflow.sdk.observability.metrics.stats_utils import get_stats_factory

    stats.initialize(factory=get_stats_factory(), export_legacy_names=conf.getboolean("metrics", "legacy_names_on"))


def increase(name: str, count: int, tags: dict[str, str]) -> None:
    from airflow.sdk.observability import stats

    stats.incr(name, count, tags=tags)


def gauge(name: str, value: float) -> None:
    from airflow.sdk.observability import stats

    stats.gauge(name, value)
