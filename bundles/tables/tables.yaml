$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: tables
description: Hands a pandas table to Go as an Arrow file, and takes one back.

tasks:
  - id: read_meters # Python, with pandas
    run:
      days: 365

  - id: total_by_meter # Go, with Arrow's library
    run:
      readings: {$x: read_meters}

  - id: name_heaviest # Python, with pandas
    run:
      totals: {$x: total_by_meter}
