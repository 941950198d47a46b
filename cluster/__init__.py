"""A real Airflow cluster on 127.0.0.1, for trying the examples, for the tests and for the benchmark."""
