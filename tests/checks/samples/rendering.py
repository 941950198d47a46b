# ruff: noqa
# fmt: off
import json
import socket
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, BaseOperator, Param, Variable, dag, task

def act(*args, **kwargs):
    raise SystemExit("the user's code was called")

class Settings:
    bucket = "raw"
    latest = property(act)
    find = act

def say(name, command, **more):
    return BashOperator(task_id=name, bash_command=command, **more)

@task
def show(value=None): ...

@task.bash
def returned():
    return "echo {{ ts.year }}"  # <- template-fails {{

MACROS = {"own": lambda day, shift: act(), "settings": Settings(), "timedelta": timedelta, "len": len, "act": act}

with DAG("failures", schedule="@daily", params={"n": 1, "none": None}, user_defined_macros=MACROS, user_defined_filters={"loud": act}):
    show("{{ ds - macros.timedelta(1) }}")  # <- template-fails {{
    show("{{ macros.ds_add(var.value.day) }}")  # <- template-fails {{
    show("{{ own(ds) }}")  # <- template-fails {{
    show("{{ params.n + 'x' }}")  # <- template-fails {{
    show("{{ params.none.upper() }}")  # <- template-fails {{
    show("{{ dag_run.logical_date.in_timezone('Europe/Paris') }}")  # <- template-fails {{
    show("{{ ti.xcom_pull(task_id='show') }}")  # <- template-fails {{
    show("{{ macros.ds_format(ds, '%Y%m%d', '%Y') }}")  # <- template-fails {{
    show("{{ var.value.a or 'x' }} {{ ds | ds }}")  # <- template-fails {{ ds
    show("""{% for each in var.json.tables %}
        {{ each.name }} {{ dag.following_schedule(logical_date) }}  # <- template-fails
    {% endfor %}""")
    show.expand(value=["{{ ds.day }}"])  # <- template-fails {{
    returned()
    show("{{ own(ds, 1).strip()[2] }} {{ settings.bucket }} {{ settings.latest.x }} {{ settings.find() }} {{ ds | loud }}")
    show("{{ [ds] | map('loud') | join }} {{ [ds].sort(key=act) }} {{ logical_date - timedelta(len(ds)) }}")
    show("{% if dag_run.conf.get('day') %}{{ params.none.upper() }}{% endif %}")
    show("{{ macros.ds_add(var.value.year ~ '-01-01', var.value.n | int) }} {{ '%05d' % var.json.a.n }} {{ ds[:var.json.n] }}")
    show("{% for a, b in var.json.pairs.items() %}{{ a + b * 2 }}{% endfor %}{% set x, y = conn.db.host.split(':') %}")
    show("{{ (var.value.a ~ '/b').split('/')[5] }} {{ {'a': 1}[var.value.key] }} {{ logical_date > prev_start_date_success }}")
    show("{{ logical_date.add(days=var.json.n).year + 1 }} {{ [1, var.json.n] | sum }} {{ -var.json.n }} {{ '{:d}'.format(var.json.n) }}")
    show("{{ macros.datetime.now().year - 1 }} {{ macros.uuid.uuid4().hex }} {{ macros.json.dumps(var.json.a) }} {{ task.owner }}")
    say("callable", act)

with DAG("only_on_its_own_days", schedule="0 6 * * 1", params={"shifts": {6: "early"}}):
    show("{{ params.shifts[logical_date.hour] }}")

with DAG("triggered_with_params", params={"day": "YYYY-MM-DD", "table": None, "command": "", "must": Param(type="string")}):
    show("{{ macros.ds_add(params.day, 1) }} {{ params.table.upper() }} {{ params.must.upper() }}")
    say("given", "{{ params.command }} && ls")
    show("{{ params.table }} {{ ds.year }}")  # <- template-fails {{ ds

@dag
def function_params(limit=3):
    show(limit)

function_params()

with DAG("limits"):
    show("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}")  # <- incomplete-check
    show("{{ 'x' * 10 ** 10 }}")  # <- incomplete-check
    show("{{ 10 ** (10 ** 10) }}")  # <- incomplete-check
    show("{{ 'x' | center(10 ** 10) }}")  # <- incomplete-check
    show("{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}")  # <- incomplete-check
    show("{% set s = 'x' * 10 ** 6 %}{% for a in range(9999) %}{{ s }}{% endfor %}")  # <- incomplete-check

with DAG("commands"):
    BashOperator(task_id="quote", bash_command="echo it's {{ ds }}")  # <- bash-syntax bash_command
    BashOperator(task_id="comma", bash_command=("ls",))  # <- bash-syntax bash_command
    BashOperator(task_id="loop", bash_command="for f in {{ var.value.files }}; do echo $f")  # <- bash-syntax bash_command
    BashOperator.partial(task_id="mapped").expand(bash_command=["ls", "ls |"])  # <- bash-syntax
    BashOperator(task_id="none", bash_command="ls", env={"DAY": "{{ ds }}", "LIMIT": None})  # <- env-not-text LIMIT
    say("sound", "shopt -s extglob\nrm !(a|b); case {{ conn.db.get_uri() }} in a) ;; esac; cat <<E\nit's\nE")
    say("branches", "{% if var.value.a %}if true; then{% endif %} ls{% if var.value.a %}; fi{% endif %}")
    say("paths", "ls", env={"HERE": Path("here"), "PULLED": show()})

with DAG("native_env", render_template_as_native_obj=True):
    BashOperator(task_id="number", bash_command="ls", env={"DAY": "{{ ds_nodash }}"})  # <- env-not-text DAY
    say("text", "ls", env={"DAY": "{{ ds }}", "SITE": "{{ var.value.site }}"})

class Job(BaseOperator):
    template_fields = ("spec",)

    def __init__(self, spec, **kwargs):
        super().__init__(**kwargs)
        self.spec = spec

class AddsThings(Job):
    def render_template_fields(self, context, jinja_env=None):
        context["params"]["own"] = 1
        jinja_env = self.get_template_env()
        jinja_env.filters["quoted"] = act
        super().render_template_fields({**context, "schema": "raw"}, jinja_env)

class Asks(Job):
    def render_template_fields(self, context, jinja_env=None):
        super().render_template_fields({**context, **json.loads(Variable.get("names"))}, jinja_env)

class Connects(Job):
    def render_template_fields(self, context, jinja_env=None):
        socket.create_connection(("127.0.0.1", 9))

with DAG("own_rendering"):
    AddsThings(task_id="sound", spec="{{ schema | quoted }} {{ params.own }}")
    AddsThings(task_id="typo", spec="{{ schema }} {{ run_di }}")  # <- unknown-template-name run_di
    AddsThings(task_id="fails", spec=["{{ schema.year }}"])  # <- template-fails {{
    Asks(task_id="asks", spec="{{ from_a_variable }}")
    Connects(task_id="connects", spec="{{ from_a_server }}")
    Job(task_id="nested", spec=SimpleNamespace(template_fields=["day"], day="{{ ts.month }}"))  # <- template-fails {{

DAY = "{{ ds }}"

with DAG("used_early"):
    show(DAY.replace("-", ""))  # <- template-used-early DAY
    show("{{ ds }}" == "2026-01-01")  # <- template-used-early
    show(DAY.replace("ds", "ts")), show("{{ " + DAY[2:-2] + "}}"), show("cp {{ds}} there".split())
