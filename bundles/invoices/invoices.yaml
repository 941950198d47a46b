$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: invoices
description: Bills each account for its storage. The handlers are in the bundle `finance`.
schedule: "@monthly"

templates:
  # config/airflow.cfg routes this queue to the bundle that has the handlers.
  finance: {queue: finance, retries: 1, retry_delay: 10s}

tasks:
  - id: total_usage
    extends: [finance]
    run: {first_day: "2026-03-01", last_day: "2026-03-31"}

  - id: bill
    extends: [finance]
    run:
      gigabytes: {$x: total_usage}
      tiers:
        - {up_to: 200, cents: 5}
        - {up_to: null, cents: 3}
