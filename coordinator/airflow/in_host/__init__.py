"""Runs Airflow's own operators and callbacks inside a Python host."""
