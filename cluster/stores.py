"""PostgreSQL, Redis and MinIO, with data that lasts only as long as the cluster."""

import json
import os
import pwd
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from cluster.processes import ClusterError, Processes

_DEBIAN_POSTGRES = Path("/usr/lib/postgresql")
_BUCKET = "files"


def find_programs() -> tuple[Path, Path]:
    """The folder of PostgreSQL's server programs, which Debian keeps off PATH, and Redis's server."""
    path = os.pathsep.join([*os.get_exec_path(), *map(str, sorted(_DEBIAN_POSTGRES.glob("*/bin"), reverse=True))])
    initdb, redis = shutil.which("initdb", path=path), shutil.which("redis-server")
    if not initdb or not redis:
        missing = "Redis" if initdb else "PostgreSQL"
        raise ClusterError(f"{missing} is not installed: get `postgresql` and `redis-server` from apt or conda-forge")
    return Path(initdb).resolve().parent, Path(redis)


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [bound.getsockname()[1] for bound in sockets]
    for bound in sockets:
        bound.close()
    return ports


def start_postgres(processes: Processes, programs: Path, folder: Path, port: int, password: str) -> str:
    """Its address, without a scheme."""
    (folder / "password").write_text(password)
    options: dict[str, Any] = {"env": {"PATH": os.environ["PATH"]}, "cwd": folder}
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (folder, folder / "password"):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
    setup = ("--username=airflow", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
    processes.run("initdb", programs / "initdb", "-D", "data", *setup, **options)
    settings = ("-h", "127.0.0.1", "-p", port, "-c", "unix_socket_directories=", "-c", "fsync=off")
    processes.start("postgres", programs / "postgres", "-D", "data", *settings, **options)
    probe = [str(programs / "pg_isready"), "--quiet", "--host=127.0.0.1", f"--port={port}"]
    processes.wait_for("PostgreSQL", lambda: subprocess.run(probe, check=False).returncode == 0)
    return f"airflow:{password}@127.0.0.1:{port}/postgres"


def start_redis(processes: Processes, program: Path, folder: Path, port: int, password: str) -> str:
    """Its URL."""
    (folder / "redis.conf").write_text(f'bind 127.0.0.1\nport {port}\nsave ""\nrequirepass {password}\n')
    processes.start("redis", program, "redis.conf", env=os.environ, cwd=folder)
    return f"redis://:{password}@127.0.0.1:{port}/0"


def start_minio(processes: Processes, program: str, folder: Path, port: int, password: str) -> dict[str, str]:
    """An S3-compatible server. The result is the environment that makes Airflow keep handlers' files in it."""
    (folder / "objects" / _BUCKET).mkdir(parents=True)
    env = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": "airflow",
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_UPDATE": "off",
    }
    address = f"127.0.0.1:{port}"
    processes.start("minio", program, "server", "--quiet", "--address", address, "objects", env=env, cwd=folder)
    processes.wait_for("MinIO", lambda: _answers(f"http://{address}/minio/health/cluster"))
    extra = {"endpoint_url": f"http://{address}", "region_name": "us-east-1"}
    connection = {"conn_type": "aws", "login": "airflow", "password": password, "extra": extra}
    return {
        "AIRFLOW_CONN_MINIO": json.dumps(connection),
        "AIRFLOW__COORDINATOR__FILE_STORE": f"s3://minio@{_BUCKET}/airflow",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def _answers(url: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except OSError:
        return False
    return True
