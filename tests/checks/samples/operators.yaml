$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: in_yaml
schedule: "@daily"
params: {region: eu}
tasks:
  - id: marked
    uses: airflow.providers.standard.operators.bash.BashOperator
    with:
      bash_command:
        $t: |
          echo start
          echo {{ params.regoin }}  # <- undeclared-param regoin
      env:
        FROM_A_FILE: {$t: {$f: sql/included.sql}}
  - id: unmarked
    uses: airflow.providers.standard.operators.bash.BashOperator
    with:
      bash_command: echo {{ ds }}  # <- unrendered-template {{
      env: {MEANT: {$const: "{{ ds }}"}}
  - id: trigger
    uses: airflow.providers.standard.operators.trigger_dagrun.TriggerDagRunOperator
    with:
      trigger_dag_id: daily_reprot  # <- misspelt-dag-id daily_reprot
  - {id: reads, run: {}, needs: [marked]}
