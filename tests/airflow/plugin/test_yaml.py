"""YAML Dags, which Airflow 3.4 reads with its importer, and 3.3 through the loader."""

from tests.airflow.plugin.stock import IMPORTER, LOADER

DAG = """
    tasks:
      - id: greet
        run: {name: "{{ ds }}"}
      - id: show
        uses: airflow.providers.standard.operators.bash.BashOperator
        with:
          bash_command: echo "$GREETING" > greeting.txt
          cwd: ROOT
          env: {GREETING: {$x: greet}}
"""


def test_one_bundle_is_checked_and_run_on_either_release_and_by_the_command_line(install):
    stock = install(migrated=True)
    stock.set("dag_processor", dag_importer_configs=[IMPORTER])
    stock.write("dags/yaml_dags.py", LOADER)
    stock.handlers("@handler\ndef greet(name: str) -> str:\n    return f'hello, {name}'")
    stock.dag(DAG.replace("ROOT", str(stock.root)))
    result = stock.airflow("dags", "test", "d")
    assert stock.instances("d") == {"greet": ("success", 1), "show": ("success", 1)}, result.stdout
    assert (stock.root / "greeting.txt").read_text() == "hello, {{ ds }}\n"
    checked = stock.json("check")
    assert (checked.report["dags"], checked.diagnostics) == (["d"], [])

    stock.dag(DAG.replace("name:", "nmae:"))
    errors = stock.parse()["errors"]
    assert list(errors) == ["d.yaml"]
    assert "--> dags/d.yaml:5:11" in next(iter(errors.values()))
