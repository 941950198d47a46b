"""Random graphs end in the same states here as under Airflow's own `dag.test()`. SEED and GRAPHS widen the search.

A graph has trigger rules, setups and teardowns, retries, mapped tasks, `skip_if`, and tasks that have ended
before the logical date. A few rules give a state as soon as one
upstream task ends, so two right schedulers may differ. Those are generated only where the order cannot matter, by a
test that uses none of the runner's code, and so every graph is compared.
"""

import json
import os
import random
import subprocess
import sys

from coordinator import Project

SEED, GRAPHS = int(os.environ.get("SEED", "1")), int(os.environ.get("GRAPHS", "16"))
RULES = [
    *("all_success", "all_failed", "all_done", "all_done_min_one_success", "all_skipped", "one_success", "one_failed"),
    *("one_done", "none_failed", "none_failed_min_one_success", "none_skipped", "always"),
]
BUILDER = """
import json, sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

def act(ending, ti=None):
    if ending == "skipped":
        raise AirflowSkipException
    if ending == "failed" or (ending == "flaky" and ti.try_number == 1):
        raise ValueError

dags = {}
for dag_id, graph in json.loads(Path(__file__).with_name("graphs.json").read_text()).items():
    with DAG(dag_id, default_args={"retry_delay": timedelta(0)}) as dags[dag_id]:
        made = {}
        for name, spec in graph.items():
            ends = datetime(2026, 1, 1, tzinfo=UTC) if spec["has_ended"] else None
            declared = task(act, task_id=name, trigger_rule=spec["rule"], retries=spec["retries"], end_date=ends)
            if spec["skips_ahead"]:
                declared = task.skip_if(lambda context: True)(declared)
            made[name] = declared.expand(ending=spec["endings"]) if spec["is_mapped"] else declared(*spec["endings"])
            made[name].set_upstream([made[before] for before in spec["after"]])
            if spec["role"] == "setup":
                made[name].as_setup()
            elif spec["role"] == "teardown":
                made[name].as_teardown(on_failure_fail_dagrun=spec["fails_run"])

if __name__ == "__main__":
    ends = {}
    for dag_id, dag in dags.items():
        run = dag.test(logical_date=datetime(2026, 3, 1, tzinfo=UTC))
        tasks = {f"{ti.task_id}[{ti.map_index}]": [ti.state, ti.try_number] for ti in run.get_task_instances()}
        ends[dag_id] = [run.state, tasks]
    Path("airflow.json").write_text(json.dumps(ends))
"""


def random_task(chance, graph):
    after = chance.sample(sorted(graph), min(len(graph), chance.choice([0, 1, 1, 2, 2, 3])))
    setups = [other for other, spec in graph.items() if spec["role"] == "setup"]
    role = chance.choices(["work", "setup", "teardown"], [6, 1.5, 3 if setups else 0.3])[0]
    if role == "teardown":
        after = sorted({*after, *chance.sample(setups, min(len(setups), chance.choice([1, 1, 2])))})
    # Airflow allows no other rule right after a setup.
    is_free = role != "teardown" and not set(after) & set(setups)
    is_mapped = role == "work" and chance.random() < 0.25
    endings = chance.choices(["success", "failed", "skipped", "flaky"], [6, 2, 2, 1], k=3 if is_mapped else 1)
    return {
        "after": after,
        "role": role,
        "rule": chance.choice(RULES) if is_free and chance.random() < 0.8 else "all_success",
        "endings": endings,
        "is_mapped": is_mapped,
        "retries": chance.choice([0, 1, 1]) if "flaky" in endings else chance.choice([0, 0, 0, 1]),
        "fails_run": chance.random() < 0.4,
        "skips_ahead": endings == ["skipped"] and chance.random() < 0.5,
        "has_ended": False,
    }


def ancestors(spec, graph):
    return {name for before in spec["after"] for name in (before, *ancestors(graph[before], graph))}


def may_skip(name, graph):
    spec = graph[name]
    skips_by_rule = spec["rule"] in ("all_failed", "all_skipped", "one_failed", "one_done") and spec["after"]
    return bool("skipped" in spec["endings"] or skips_by_rule or any(may_skip(each, graph) for each in spec["after"]))


def may_fail(name, graph):
    spec = graph[name]
    return bool({"failed", "flaky"} & set(spec["endings"])) or any(may_fail(each, graph) for each in spec["after"])


def may_race(spec, graph):
    """Under `all_success`, and among a task's setups, a skip and a failure each decide at once, and differently."""
    setups = [name for name in ancestors(spec, graph) if graph[name]["role"] == "setup"]
    is_strict = spec["rule"] == "all_success" and spec["role"] != "teardown"
    if setups and spec["role"] != "teardown" and any(may_skip(s, graph) or may_fail(s, graph) for s in setups):
        return not is_strict or len(spec["after"]) > 1
    deciding = spec["after"] if is_strict else []
    is_one_instance = len(deciding) == 1 and not graph[deciding[0]]["is_mapped"]
    return not is_one_instance and all(any(may(name, graph) for name in deciding) for may in (may_skip, may_fail))


def random_graph(chance):
    graph = {}
    for name in "abcdefgh"[: chance.randint(5, 8)]:
        while may_race(spec := random_task(chance, graph), graph):
            pass
        graph[name] = spec
    # Only a last task: what waited for it would never end under `dag.test()`.
    spec["has_ended"] = spec["role"] == "work" and chance.random() < 0.4
    return graph


def test_random_graphs_end_as_they_do_on_airflow(project):
    chance = random.Random(SEED)
    graphs = {f"graph_{number}": random_graph(chance) for number in range(GRAPHS)}
    project.write("dags/graphs.json", json.dumps(graphs))
    project.write("dags/graphs.py", BUILDER)
    ours = {}
    with Project(directory=project.root, bundles=["dags"], home=project.home) as local:
        for dag_id in graphs:
            run = local.run(dag_id, logical_date="2026-03-01")
            ours[dag_id] = [run.state, {f"{t.task_id}[{t.map_index}]": [t.state, t.try_number] for t in run.tasks}]

    env = project.env | {"AIRFLOW_HOME": str(project.root), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    for arguments in (["-m", "airflow", "db", "migrate"], ["dags/graphs.py"]):
        done = subprocess.run([sys.executable, *arguments], cwd=project.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    theirs = json.loads((project.root / "airflow.json").read_text())
    for dag_id, graph in graphs.items():
        assert ours[dag_id] == theirs[dag_id], graph
