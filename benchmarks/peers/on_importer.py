"""Usage: on_importer FOLDER COUNT. Airflow 3.4 reads a folder's YAML Dags, and no handlers."""

import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from airflow.sdk.importers.yaml_importer.importer import YamlDagImporter

if __name__ == "__main__":
    bundle: Any = SimpleNamespace(name="dags", path=Path(sys.argv[1]))
    importer = YamlDagImporter()
    results = [importer.import_definition(found, bundle) for found in importer.list_dag_definitions(bundle)]
    assert sum(len(result.dags) for result in results) == int(sys.argv[2])
