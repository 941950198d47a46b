$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: polyglot
description: Reports a bike-share's busiest stations, in four languages.

tasks:
  - id: read_trips # Python
    run: {}

  - id: summarise # Go
    run:
      trips: {$x: read_trips}
      min_seconds: 60

  - id: rank # TypeScript
    run:
      stations: {$x: summarise}
      top: 3

  - id: report # Java
    run:
      ranking: {$x: rank}
      title: Busiest stations
