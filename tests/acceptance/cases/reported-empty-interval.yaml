about: With Airflow 3's default timetable both ends of the interval are one instant, so the query selects nothing.
files:
  dags/d.py: |
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG

    with DAG("d", schedule="0 2 * * *"):
        BashOperator(task_id="say", bash_command='echo "ts >= \'{{ data_interval_start }}\' AND ts < \'{{ data_interval_end }}\'"')
args: [check, --strict]
expect:
  exit: 1
  diagnostics:
  - file: dags/d.py
    line: 5
    mentions: [interval]
