"""Written for SQLAlchemy 1.3. Its `select([...])` and `Engine.execute` are gone from the release that Airflow needs."""

from dataclasses import asdict, dataclass

import sqlalchemy as sql

from handler_sdk import task_handler

LEDGER = sql.Table("ledger", sql.MetaData(), sql.Column("account", sql.String), sql.Column("cents", sql.Integer))


@dataclass
class Entry:
    account: str
    cents: int


@task_handler(dag_id="ledger")
def balance(entries: list[Entry]) -> dict[str, int]:
    """The balance of each account, in cents."""
    engine = sql.create_engine("sqlite://")
    LEDGER.create(engine)
    engine.execute(LEDGER.insert(), [asdict(entry) for entry in entries])
    query = sql.select([LEDGER.c.account, sql.func.sum(LEDGER.c.cents)]).group_by(LEDGER.c.account)
    return dict(engine.execute(query).fetchall())
