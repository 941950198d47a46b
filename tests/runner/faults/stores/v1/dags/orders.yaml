$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: orders
tasks:
  - {id: count, run: {}}
  - {id: price, run: {items: {$x: count}}}
  - {id: bill, run: {total: {$x: price}}}
