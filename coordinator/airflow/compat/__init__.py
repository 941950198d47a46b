"""Every private name of Airflow's that we use, and in `releases` every difference between its releases."""
