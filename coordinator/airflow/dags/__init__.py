"""Converts between Airflow's Dag objects and the neutral model."""
