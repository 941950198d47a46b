"""Mapped groups and task loops end here as they do under the installed Airflow's own `dag.test()`."""

import json
import subprocess
import sys
from pathlib import Path

from coordinator import Project


def test_groups_and_loops_end_as_they_do_on_airflow(project):
    def take_seen():
        lines = sorted(seen.read_text().splitlines())
        seen.write_text("")
        return lines

    seen = project.write("seen", "")
    project.write("dags/repeating.py", Path(__file__).with_name("repeating.py.txt").read_bytes())
    env = project.env | {"AIRFLOW_HOME": str(project.root), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    for arguments in (["-m", "airflow", "db", "migrate"], ["dags/repeating.py"]):
        done = subprocess.run([sys.executable, *arguments], cwd=project.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    theirs, seen_there = json.loads((project.root / "airflow.json").read_text()), take_seen()

    with Project(directory=project.root, bundles=["dags"], home=project.home) as local:
        assert local.check() == []
        for dag_id, expected in theirs.items():
            run = local.run(dag_id)
            # Airflow's rows have one index: the map index, or else the iteration.
            ours = [[t.task_id, t.map_index if t.map_index >= 0 else t.iteration or -1, t.state] for t in run.tasks]
            assert [run.state, sorted(ours)] == expected
    assert take_seen() == seen_there
