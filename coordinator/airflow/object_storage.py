"""Reaches a build store that is in object storage. Run as a program, it takes `get URI FILE MOST` or `put URI FILE`.

A URI that names a connection, as `s3://conn_id@bucket/prefix` does, goes through Airflow. Any other goes straight to
fsspec, which finds its own credentials, so that a CI job needs no Airflow.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_CHUNK_BYTES = 8 << 20


def read_object(uri: str, most: int) -> Iterator[bytes]:
    """Its contents in pieces, which end soon after `most` bytes. Raises FileNotFoundError, or another OSError."""
    with _opened(uri) as (file_system, path), file_system.open(path, "rb") as file:
        while most >= 0 and (chunk := file.read(_CHUNK_BYTES)):
            most -= len(chunk)
            yield chunk


@contextlib.contextmanager
def _opened(uri: str) -> Iterator[tuple[Any, str]]:
    """Each store's library has errors of its own, and they all become OSError."""
    conn_id = urlsplit(uri).username
    if not importlib.util.find_spec("airflow" if conn_id else "fsspec"):
        needed = "Airflow, since its URI names a connection" if conn_id else "fsspec, and its package for that storage"
        raise OSError(f"the store needs {needed}")
    try:
        if conn_id:
            from airflow.sdk import Connection, ObjectStoragePath

            # Without it, a provider would go on with whatever credentials the machine has.
            Connection.get(conn_id)
            root = ObjectStoragePath(uri)
            yield root.fs, root.path
        else:
            yield importlib.import_module("fsspec").url_to_fs(uri)
    except FileNotFoundError:
        raise
    except Exception as error:
        raise OSError(f"{type(error).__name__}: {error}") from None


def main(action: str, uri: str, file: str, most: str = "0") -> int:
    from coordinator.hosts.builds.transfer import MISSING_STATUS

    try:
        if action == "get":
            with Path(file).open("wb") as copy:
                copy.writelines(read_object(uri, int(most)))
        else:
            with _opened(uri) as (file_system, path):
                file_system.put_file(file, path)
    except OSError as error:
        sys.stdout.flush()
        print(" ".join(str(error).split()), file=sys.stderr)
        return MISSING_STATUS if action == "get" and isinstance(error, FileNotFoundError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
