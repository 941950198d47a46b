# ruff: noqa
# fmt: off
from airflow.sdk import get_current_context

def remember(key):
    get_current_context()["ti"].xcom_push(key, 1)
