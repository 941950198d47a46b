"""Usage: on_dagbag FOLDER COUNT. Airflow loads a folder's Python Dags, and checks nothing."""

import sys

from airflow.dag_processing.dagbag import DagBag

if __name__ == "__main__":
    assert len(DagBag(sys.argv[1]).dags) == int(sys.argv[2])
