$schema: https://airflow.apache.org/schemas/dag/2026-10-30.json
dag_id: ledger
description: Balances accounts with a SQLAlchemy that is older than Airflow's own.
tasks:
  - id: balance
    run:
      entries:
        - {account: cash, cents: 12000}
        - {account: sales, cents: -12000}
        - {account: cash, cents: -4500}
        - {account: rent, cents: 4500}
