about: A macro is called without one of its arguments.
files:
  dags/d.py: |
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import DAG

    with DAG("d", schedule="@daily"):
        BashOperator(task_id="say", bash_command='echo {{ macros.ds_add(ds) }}')
args: [check, --strict]
expect:
  exit: 1
  diagnostics:
  - file: dags/d.py
    line: 5
    mentions: [days]
