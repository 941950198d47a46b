"""Every private name of Airflow's that we use. A new release of Airflow should break only this package."""
