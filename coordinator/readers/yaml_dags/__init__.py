"""Reads Airflow's YAML Dag format, without Airflow."""
