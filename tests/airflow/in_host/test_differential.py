"""Random graphs end in the same states here as under Airflow's own `dag.test()`. SEED and GRAPHS widen the search."""

import json
import os
import random
import subprocess
import sys
from unittest.mock import Mock

from coordinator.model.dag import TRIGGER_RULES
from coordinator.model.masking import Masker
from coordinator.model.run import FINAL, RunOptions, State
from coordinator.readers.config.load import load_config
from coordinator.runner.dag_run import DagRun, new_run
from coordinator.runner.scheduling.trigger_rules import Tally, decide
from coordinator.runner.store.runs import RunStore
from coordinator.workspace.workspace import Workspace

SEED, GRAPHS = int(os.environ.get("SEED", "1")), int(os.environ.get("GRAPHS", "24"))
RULES = [rule for rule in TRIGGER_RULES if rule != "all_done_setup_success"]
BUILDER = """
import json, sys
from pathlib import Path
from airflow.sdk import DAG, task
from airflow.sdk.exceptions import AirflowSkipException

def act(ending):
    if ending != "success":
        raise (AirflowSkipException if ending == "skipped" else ValueError)()

dags = {}
for dag_id, graph in json.loads(Path(__file__).with_name("graphs.json").read_text()).items():
    with DAG(dag_id) as dags[dag_id]:
        made = {}
        for name, spec in graph.items():
            made[name] = task(act, task_id=name, trigger_rule=spec["rule"])(spec["ending"])
            made[name].set_upstream([made[before] for before in spec["after"]])
            if spec["role"] == "setup":
                made[name].as_setup()
            elif spec["role"] == "teardown":
                made[name].as_teardown(on_failure_fail_dagrun=spec["fails_run"])

if __name__ == "__main__":
    runs = {dag_id: dags[dag_id].test() for dag_id in sys.argv[1:]}
    states = {i: [run.state, {ti.task_id: ti.state for ti in run.get_task_instances()}] for i, run in runs.items()}
    Path("airflow.json").write_text(json.dumps(states))
"""


def random_graph(chance):
    graph = {}
    for name in "abcdefgh"[: chance.randint(5, 8)]:
        after = chance.sample(sorted(graph), min(len(graph), chance.choice([0, 1, 1, 2, 2, 3])))
        setups = [other for other, spec in graph.items() if spec["role"] == "setup"]
        role = chance.choices(["work", "setup", "teardown"], [6, 1.5, 3 if setups else 0.3])[0]
        if role == "teardown":
            after = sorted({*after, *chance.sample(setups, min(len(setups), chance.choice([1, 1, 2])))})
        # Airflow allows no other rule right after a setup.
        is_free = role != "teardown" and not set(after) & set(setups)
        graph[name] = {
            "after": after,
            "role": role,
            "rule": chance.choice(RULES) if is_free and chance.random() < 0.8 else "all_success",
            "ending": chance.choices(["success", "failed", "skipped"], [3, 1, 1])[0],
            "fails_run": chance.random() < 0.4,
        }
    return graph


def depends_on_order(dag, graph):
    """Tries every order in which tasks could be looked at and could finish."""

    def tally(names, states):
        counted = Tally()
        for name in names:
            counted.count(states.get(name))
        return counted

    def endings(task, states):
        setups = [name for name in task.upstream if dag.tasks[name].is_setup]
        direct = decide(task.trigger_rule, tally(task.upstream, states), tally(setups, states))
        indirect = tally(task.indirect_setups if task.trigger_rule != "always" else (), states)
        by_setups = decide("all_success", indirect, indirect)
        if by_setups in FINAL or direct in FINAL:
            return [by_setups if by_setups in FINAL else direct]
        is_ready = direct is by_setups is State.QUEUED and states.keys() >= set(task.teardown_scope)
        return [State(graph[task.task_id]["ending"])] if is_ready else []

    reached = {frozenset()}
    for _ in graph:
        reached = {
            done | {(name, ending)}
            for done in reached
            for name in graph.keys() - dict(done).keys()
            for ending in endings(dag.tasks[name], dict(done))
        }
    assert reached
    return len(reached) > 1


def run_here(loaded, history, limits):
    ledger = history.create(new_run(loaded.dag, {}, None, RunOptions(".")))
    runner = DagRun(loaded, ledger, {}, limits, Masker(), Mock())
    runner.run()
    return [ledger.run.state, {instance.task_id: instance.state for instance in runner.instances()}]


def test_random_graphs_end_as_they_do_on_airflow(project, monkeypatch):
    chance = random.Random(SEED)
    graphs = {f"graph_{number}": random_graph(chance) for number in range(GRAPHS)}
    project.write("dags/graphs.json", json.dumps(graphs))
    project.write("dags/graphs.py", BUILDER)
    monkeypatch.setenv("COORDINATOR_HOME", str(project.home))
    config = load_config(folders=[project.root / "dags"])
    with Workspace(config) as workspace, RunStore(project.home) as history:
        inventory = workspace.load()
        assert inventory.diagnostics == []
        kept = [dag_id for dag_id, graph in graphs.items() if not depends_on_order(inventory.dags[dag_id].dag, graph)]
        ours = {dag_id: run_here(inventory.dags[dag_id], history, config.limits) for dag_id in kept}

    env = project.env | {"AIRFLOW_HOME": str(project.root), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    for arguments in (["-m", "airflow", "db", "migrate"], ["dags/graphs.py", *kept]):
        done = subprocess.run([sys.executable, *arguments], cwd=project.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]

    theirs = json.loads((project.root / "airflow.json").read_text())
    print(f"{len(kept)} of {GRAPHS} graphs compared")
    assert len(kept) >= GRAPHS * 0.7
    for dag_id in kept:
        assert ours[dag_id] == theirs[dag_id], graphs[dag_id]
