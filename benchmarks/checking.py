"""How long `check` takes from cold, beside the time that Airflow 3.4 takes only to read the same Dags."""

import statistics
from pathlib import Path

from benchmarks.bundles import DAGS, STUBS, write_bundle
from benchmarks.environments import python_of
from benchmarks.harness import COORDINATOR, measure, print_table, scratch

_TURNS = 9


def main() -> None:
    commands: dict[str, list[str | Path]] = {
        "`coordinator check`": [*COORDINATOR, "check", "--strict", "--bundle", "dags"],
        "Airflow 3.4, reading only": [
            python_of("airflow-3.4"),
            "-m",
            "benchmarks.peers.on_importer",
            "dags",
            str(DAGS),
        ],
    }
    with scratch() as folder:
        write_bundle(folder / "dags")
        turns = [{name: measure(folder, *command).seconds for name, command in commands.items()} for _ in range(_TURNS)]
    rows = [[name, f"{statistics.median(turn[name] for turn in turns):.2f} s"] for name in commands]
    print_table([f"{DAGS} YAML Dags of {STUBS} stubs, with {DAGS * STUBS:,} handlers", "Whole command"], rows)


if __name__ == "__main__":
    main()
