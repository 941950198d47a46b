"""What a project's configuration means for its hosts."""

import os
from pathlib import Path

from coordinator.hosts.builds.job import BuildSettings
from coordinator.hosts.local.inherited import without_airflow_secrets
from coordinator.hosts.local.spec import SETTING_PREFIX, HostOptions
from coordinator.readers.config.load import Config

_DEFAULTS = {
    # Its default asks DNS, for each task.
    "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    "AIRFLOW__LOGGING__LOG_FORMAT": "%(levelname)s %(message)s",
}


def host_options(config: Config, isolation: str | None) -> HostOptions:
    settings = _airflow_settings(config)
    environments = config.environments_folder or config.home / "environments"
    return HostOptions(
        config.directory,
        {name: value for name, value in config.dotenv.items() if not name.startswith(SETTING_PREFIX)},
        isolation,
        airflow_settings=settings,
        safe_mode=config.safe_mode,
        paths_before=config.layout.airflow_folders,
        paths_after=(config.layout.root,),
        builds=BuildSettings(config.build_store, environments, {**config.environment, **settings}),
        variables=config.environment,
    )


def _airflow_settings(config: Config) -> dict[str, str]:
    """Airflow gets the settings as we read them. Its home is the project, but what it writes goes to ours."""
    given = {name: value for name, value in config.environment.items() if name.startswith(SETTING_PREFIX)}
    scratch, layout = config.home / "airflow", config.layout
    # A Dag that is built from a set must come out the same in each process, or it would seem to have changed.
    hashing = {"PYTHONHASHSEED": config.environment.get("PYTHONHASHSEED") or "0"}
    settings = _DEFAULTS | config.airflow_environment | given | hashing
    settings |= {
        "AIRFLOW_HOME": str(layout.airflow_home or scratch),
        "AIRFLOW_CONFIG": os.devnull,
        # Airflow's example plug-ins print around every task.
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(layout.plugins_folder or scratch / "plugins"),
        "AIRFLOW__LOGGING__BASE_LOG_FOLDER": str(scratch / "logs"),
        "AIRFLOW__LOGGING__DAG_PROCESSOR_CHILD_PROCESS_LOG_DIRECTORY": str(scratch / "logs/dag_processor"),
    }
    folders = [source.origin for source in config.sources if isinstance(source.origin, Path)]
    if folders and not Path(settings.get("AIRFLOW__CORE__DAGS_FOLDER", os.devnull)).is_dir():
        settings["AIRFLOW__CORE__DAGS_FOLDER"] = str(folders[0])
    return without_airflow_secrets(settings) | {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{scratch}/airflow.db"
    }
