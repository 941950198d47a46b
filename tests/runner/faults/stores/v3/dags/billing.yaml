$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: billing
tasks:
  - {id: login, run: {}}
  - {id: use, run: {ticket: {$x: login}}}
  - {id: charge, needs: [use], run: {}}
