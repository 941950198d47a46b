$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: sales
description: Compares the takings of two regions.
schedule: "@daily"

templates:
  patient: {retries: 2, retry_delay: 5s, execution_timeout: 1m}

tasks:
  - id: read_orders
    extends: [patient]
    run: {file: orders.csv}

  - id: summarise_north
    run:
      orders: {$x: read_orders}
      region: north

  - id: summarise_south
    run:
      orders: {$x: read_orders}
      region: south

  - id: compare
    run:
      first: {$x: summarise_north}
      second: {$x: summarise_south}
