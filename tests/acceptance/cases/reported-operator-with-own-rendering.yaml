about: An operator that prepares a field and then renders as usual has its templates checked.
files:
  dags/d.py: |
    from airflow.sdk import DAG, BaseOperator

    class Job(BaseOperator):
        template_fields = ("arguments",)

        def __init__(self, arguments, **kwargs):
            super().__init__(**kwargs)
            self.arguments = arguments

        def render_template_fields(self, context, jinja_env=None):
            self.arguments = list(self.arguments)
            super().render_template_fields(context, jinja_env)

        def execute(self, context): ...

    with DAG("d", schedule="@daily"):
        Job(task_id="export", arguments=("--date={{ yesterday_ds }}",))
args: [check, --strict]
expect:
  exit: 1
  diagnostics:
  - file: dags/d.py
    line: 17
    mentions: [yesterday_ds]
