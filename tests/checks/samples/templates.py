# ruff: noqa
# fmt: off
import jinja2
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, BaseNotifier, BaseOperator, TaskGroup, literal, task

HELD_BY_A_CONSTANT = "echo {{ run_di }}"  # <- unknown-template-name run_di

def say(name, command, **more):
    return BashOperator(task_id=name, bash_command=command, **more)

class Query(BaseOperator):
    template_fields = ("sql",)
    template_ext = (".sql",)

    def __init__(self, sql="", table=None, schema=None, **kwargs):
        super().__init__(**kwargs)
        self.sql, self.table = sql or f"use {schema}", table

class RendersItself(Query):
    def execute(self, context):
        return self.render_template(self.table, context)

class AddsNames(Query):
    def render_template_fields(self, context, jinja_env=None):
        super().render_template_fields({**context, "own": 1}, jinja_env)

class Note(BaseNotifier):
    template_fields = ("message",)

    def __init__(self, message):
        self.message = message

@task
def show(value): ...

@task.bash
def command():
    return "echo {{ yesterday_ds }}"  # <- removed-context-key yesterday_ds

@task(map_index_template="{{ set_by_the_task }}")
def labelled(value): ...

with DAG("template_names", params={"region": "eu"}):
    say("constant", HELD_BY_A_CONSTANT)
    BashOperator(
        task_id="lines",
        bash_command="""
            echo é execution_date={{ dag_run.conf.get('execution_date', execution_date) }}  # <- removed-context-key execution_date)
            echo {{ macros.ds_ad(ds, 1) }}  # <- unknown-template-name ds_ad
            echo {{ var.valeu.site }}  # <- unknown-template-name valeu
            echo {{ dag_run.execution_date }}  # <- unknown-template-name execution_date
            echo {{ ds is devisibleby 2 }}  # <- unknown-template-name devisibleby
            echo {{ params["regoin"] }}  # <- undeclared-param regoin
            echo {{ params.shop }}  # <- undeclared-param shop
            echo {{ params.shop }}  # <- undeclared-param shop
        """,
        env={"DAY": "{{ ds | ds_nodsh }}"},  # <- unknown-template-name ds_nodsh
    )
    show({"deep": ["{{ params.regoin }}"]})  # <- undeclared-param regoin
    show.expand(value=["{{ tomorrow_ds }}"])  # <- removed-context-key tomorrow_ds
    show("${#items[@]}")  # <- template-syntax {#
    command()
    show(literal("{{ left alone")), labelled.expand(value=[1])
    show("{% set n = 1 %}{% macro m(a) %}{{ a }}{{ varargs }}{% endmacro %}{{ m(n) }} {{ range(2) }}")
    show("{% if 'x' in params %}{{ params.x }}{% endif %}{% if y is defined %}{{ y }}{% endif %}{{ params.items() }}")
    show("{{ macros.timedelta(1) }} {{ var.json.a.b }} {{ ti.try_number }} {{ dag_run.conf['a'] }} {{ conn.db.host }}")
    Query.partial(task_id="mapped_params", sql="{{ params.table }}").expand(params=[{"table": "t"}])
    show("{{ '}}' }} {{ {'a': {'b': 1}} }} {# {{ in_a_comment }} #}"), show("{{ '}}' ~ ds }}")
    AddsNames(task_id="adds", sql="{{ own }}")

class Unreadable(Query):
    template_ext = None

with DAG("one_task_breaks_the_check"):
    Unreadable(task_id="unreadable")  # <- incomplete-check
    show("{{ still_checked }}")  # <- unknown-template-name still_checked

with DAG("lenient", template_undefined=jinja2.Undefined, jinja_environment_kwargs={"comment_start_string": "<#"}):
    show("{{ optional }} ${#items[@]}")

with DAG("template_files", params={"table": "t"}):
    Query(task_id="outer", sql="sql/outer.sql")
    Query(task_id="typo", sql="sql/outr.sql")  # <- missing-template-file sql/outr.sql
    BashOperator(task_id="command", bash_command="bash /opt/run.sh")  # <- missing-template-file bash
    say("spaced", "bash /opt/run.sh ")

with DAG("searches_elsewhere", template_searchpath="/opt/only/when/deployed"):
    Query(task_id="there", sql="made_later.sql")

with DAG("unrendered"):
    Query(task_id="plain", table="t_{{ ds }}")  # <- unrendered-template {{
    Query(task_id="result", table=f"t_{show(1)}")  # <- unrendered-template
    Query(task_id="param", sql="{{ params.day }}", params={"day": "{{ ts }}"})  # <- unrendered-template {{ ts
    Query(task_id="passed_on", schema="s_{{ ds }}")
    Query(task_id="for_dbt", table="{{ var('table') }} {{ ref('orders') }}")
    Query(task_id="notifies", on_failure_callback=Note("{{ ti.task_id }} failed"))
    RendersItself(task_id="itself", table="t_{{ ds }}")

with DAG("template_pulls"):
    with TaskGroup("orders"):
        count = say("count", "echo 1")
    beside = say("beside", "echo 1")
    count >> say("between", "ls") >> BashOperator(
        task_id="pulls",
        bash_command="""
            {{ ti.xcom_pull('count') }}  # <- pull-unknown-task count
            {{ task_instance.xcom_pull(task_ids=['orders.count', 'beside']) }}  # <- pull-not-upstream beside
            {{ ti.xcom_pull('orders.count') }} {{ ti.xcom_pull('x', dag_id='other') }}
            {{ ti.xcom_pull('beside', include_prior_dates=True) }}
        """,
    )
