"""Airflow 3.3 finds the YAML Dags of this bundle through this file. Nothing else needs it."""

from coordinator.airflow import load_yaml_dags

load_yaml_dags(globals())
