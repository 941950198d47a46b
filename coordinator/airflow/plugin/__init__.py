"""What stock Airflow loads, through the `airflow.policy` entry point in `policy.py`."""
