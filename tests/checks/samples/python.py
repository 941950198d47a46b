# ruff: noqa
# fmt: off
import enum, functools, json, os, stat, sys, xml.dom
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, Variable, task

from shared import pushing

if os.environ.get("ONLY_WHEN_DEPLOYED"):
    BUCKET = "shop"
try:
    from not_installed import Client
except ImportError:
    class Client: ...
TOKEN = os.environ.get("NOT_SET_HERE")
FOLDER = "inbox"
args = json

def connect():
    global session
    session = 1

@task
def names(*args):
    rows: OnlyAnAnnotation = [row for row in args.count(1)]
    print(BUCKET, session, __file__, rows, TOKEN.split(), Client(1).send())
    try:
        unicode
    except NameError:
        return
    print(unicode, sys.platform == "other" and newer_builtin)
    try:
        check(rows)  # <- undefined-name check
    except (AssertionError, json.JSONDecodeError):
        pass
    async def inner(): ...
    inner()
    print(FOLDRE)  # <- undefined-name FOLDRE
    return f"{Path(FOLDRE).name}"  # <- undefined-name Path

@task.virtualenv
def elsewhere():
    import json
    print(json.only_in_that_release, os.sep, virtualenv_string_args, elsewhere)
    return FOLDER  # <- undefined-name FOLDER

class Colour(enum.Enum):
    RED = 1

@dataclass
class Order:
    number: int
    send: object

class Ledger:
    def __init__(self, name):
        self.write = self.replaced = print

    def add(self, row): ...
    def replaced(self): ...

    @classmethod
    def named(cls, name): ...

    @staticmethod
    def total(rows): ...

    @property
    def size(self):
        raise SystemExit("a check must not run this")

class Anything:
    def __getattr__(self, name):
        raise SystemExit("a check must not run this")

class Factory:
    def __new__(cls, *arguments):
        return json

    def __init__(self): ...

def with_session(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(1, *arguments)
    return wrapper

@with_session
def fetch(session, day): ...

def tag(name=None, /, **more): ...

LEDGER, ANYTHING = Ledger("shared"), [Anything()]

@task
def attributes(rows):
    json.dump_s({})  # <- unknown-attribute dump_s
    datetime.datetime.now()  # <- unknown-attribute datetime.now
    pushing.nothing_like_it()  # <- unknown-attribute nothing_like_it
    print(Colour.RED.value, Colour.REED)  # <- unknown-attribute REED
    ledger = Ledger("a")
    if rows:
        (ledger
            .append(1))  # <- unknown-attribute append
    LEDGER.remove(1)  # <- unknown-attribute remove
    ledger.write(1), ledger.replaced(1), ledger.size.anything(), ledger.data, Order(1, print).send(1)
    Anything().at_all(), Factory(1).dumps({}), xml.dom.minidom.parse, xml.sax.anything, sys.last_value
    if rows and os.name == "nt":
        os.startfile("a"), stat.IO_REPARSE_TAG_MOUNT_POINT
    if hasattr(json, "newer"):
        json.newer()
    other = Ledger("b")
    other = json
    other.dumps({})

@task
def calls():
    Asset(asset_name="orders")  # <- helper-mismatch Asset
    Variable.get("shop", default_var="eu")  # <- helper-mismatch get
    Order(1)  # <- helper-mismatch Order
    Ledger("a").add()  # <- helper-mismatch add
    Ledger.named("a", "b")  # <- helper-mismatch named
    LEDGER.total()  # <- helper-mismatch total
    Ledger.named("a"), Ledger.total([]), Ledger.add(LEDGER, 1), LEDGER.add(1), Colour(1), fetch("monday"), tag(name=1)
    if sys.platform == "other":
        Variable.get("shop", default_var="eu")

def by_hand(ds="2026-01-01", params={}, ti=None, reason="none"):
    return ds, params, ti, reason

def query(conn="warehouse"):  # <- overwritten-default conn
    return conn

def passed(conn="warehouse"):
    return conn

with DAG("python") as dag:
    names(), elsewhere(), attributes([]), calls()
    PythonOperator(task_id="by_hand", python_callable=by_hand)
    PythonOperator(task_id="query", python_callable=query)
    PythonOperator(task_id="passed", python_callable=passed, op_kwargs={"conn": "other"})
    for day in ("2026-01-01", "2026-01-02"):
        settings = {"day": day}
        PythonOperator(task_id=f"a{day}", python_callable=lambda ds=day: ds)  # <- overwritten-default ds
        PythonOperator(task_id=f"b{day}", python_callable=lambda params=settings, dag=dag: (params, dag), params=settings)

class Logged(ExternalTaskSensor):
    def poke(self, context):
        self.say("poking")
        return super().poke(context=context)

    def say(self, text):
        self.log.info(text, self.external_dag_id)

class Shifted(ExternalTaskSensor):
    def poke(self, context):
        return super().poke({**context, "logical_date": context["logical_date"].replace(hour=1)})

class Adjusted(ExternalTaskSensor):
    def execute(self, context):
        self.adjust()
        return super().execute(context)

    def adjust(self):
        self.execution_delta = timedelta(hours=8)

class Latest(ExternalTaskSensor):
    def poke(self, context):
        return True

with DAG("python_early", schedule="0 1 * * *", start_date=datetime(2026, 1, 1)):
    EmptyOperator(task_id="a")

with DAG("python_late", schedule="0 9 * * *", start_date=datetime(2026, 1, 1)):
    Logged(task_id="a", external_dag_id="python_early")  # <- dates-never-meet
    for kind in (Shifted, Adjusted, Latest):
        kind(task_id=kind.__name__, external_dag_id="python_early")
