"""Airflow's configuration, as far as it concerns bundles, routes and limits."""
