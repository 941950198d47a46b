"""How long `check` takes, beside the time that Airflow takes only to load the same Dags."""

import sys
from pathlib import Path

from benchmarks.bundles import DAGS, PYTHON_DAGS, STUBS, write_bundle, write_python_dags
from benchmarks.environments import python_of
from benchmarks.harness import COORDINATOR, cold, in_turns, measure, print_table, scratch

_TURNS = 5
_CHECK = (*COORDINATOR, "check", "--strict", "--bundle", "dags")


def main() -> None:
    _python_dags()
    _yaml_dags()


def _python_dags() -> None:
    with scratch() as folder:
        write_python_dags(folder / "dags")
        dagbag = (sys.executable, "-m", "benchmarks.peers.on_dagbag", "dags", str(PYTHON_DAGS))
        sides = {
            "Airflow's `DagBag`, only loading": lambda: measure(folder, *dagbag).seconds,
            "`check`, cold": lambda: measure(cold(folder), *_CHECK).seconds,
            "`check`, when nothing has changed": lambda: measure(folder, *_CHECK).seconds,
            "`check`, after an edit to one Dag file": lambda: measure(_edited(folder), *_CHECK).seconds,
        }
        seconds = in_turns(*sides.values(), turns=_TURNS)
    rows = [[name, f"{each:.2f} s", f"{each / seconds[0]:.2f}"] for name, each in zip(sides, seconds, strict=True)]
    print_table([f"{PYTHON_DAGS} Python Dags of 10 tasks", "Whole command", "Against `DagBag`"], rows)


def _yaml_dags() -> None:
    importer = (python_of("airflow-3.4"), "-m", "benchmarks.peers.on_importer", "dags", str(DAGS))
    with scratch() as folder:
        write_bundle(folder / "dags")
        sides = {
            "Airflow 3.4, only reading the Dags": lambda: measure(folder, *importer).seconds,
            "`check`, cold": lambda: measure(cold(folder), *_CHECK).seconds,
            "`check`, when nothing has changed": lambda: measure(folder, *_CHECK).seconds,
        }
        seconds = in_turns(*sides.values(), turns=_TURNS)
    rows = [[name, f"{each:.2f} s"] for name, each in zip(sides, seconds, strict=True)]
    print_table([f"{DAGS} YAML Dags of {STUBS} stubs, with {DAGS * STUBS:,} handlers", "Whole command"], rows)


def _edited(folder: Path) -> Path:
    file = folder / "dags/dag_7.py"
    file.write_text(file.read_text().replace("echo ", "echo again ", 1))
    return folder


if __name__ == "__main__":
    main()
