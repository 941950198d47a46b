about: A class local to a function is resolved, an unknown name is a warning, and a result with no JSON form is an error.
files:
  dags/d.yaml: |
    $schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
    dag_id: d
    tasks:
      - {id: show, run: {job: {size: large}}}
      - {id: guess, run: {x: 1}}
      - {id: connect, run: {}}
  dags/h.py: |
    from __future__ import annotations
    import socket
    from dataclasses import dataclass
    from handler_sdk import task_handler

    def declare():
        @dataclass
        class Job:
            size: int

        @task_handler(dag_id="d")
        def show(job: Job) -> int:
            return job.size

    declare()

    @task_handler(dag_id="d")
    def guess(x: Unheard): ...

    @task_handler(dag_id="d")
    def connect() -> socket.socket: ...
args: [check, --bundle, dags]
expect:
  exit: 1
  diagnostics:
  - {code: invalid-argument, mentions: [job.size]}
  - {code: unchecked-type, severity: warning, mentions: [Unheard]}
  - {code: unsendable-type, severity: error, mentions: [socket]}
