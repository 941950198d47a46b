"""A private server. Its standard input is the connection to its only client, and its argument a folder for hints."""

import os
import socket
import sys
from pathlib import Path

from coordinator.hosts.daemon.bundles import ServedBundles
from coordinator.hosts.daemon.framing import FrameSocket, Notice
from coordinator.hosts.daemon.requests import converse


def main() -> None:
    # What Airflow set for one parse or one task would hide the other Dags' files from the hosts.
    for name in [name for name in os.environ if name.startswith(("_AIRFLOW_PARSING_CONTEXT_", "AIRFLOW_CTX_"))]:
        del os.environ[name]
    link = FrameSocket(socket.socket(fileno=0))
    with ServedBundles(lambda notice: link.send(Notice(notice)), Path(sys.argv[1]), is_shared=False) as bundles:
        converse(link, bundles)
    # A thread may still be waiting for its turn to build.
    os._exit(0)


main()
