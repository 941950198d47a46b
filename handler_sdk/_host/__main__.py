"""Starts the front of a Python host."""

import argparse
import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from handler_sdk._host.server.loading import LoadFailed
from handler_sdk._host.server.pool import Pool
from handler_sdk._host.server.settings import PRIVATE_FILES, Command
from handler_sdk._session import PARENT_VARIABLE


def main() -> NoReturn:
    socket = os.environ.pop("TASK_COORDINATOR_SOCKET", None)
    if not socket:
        print("This is a Task Coordinator host. `coordinator` starts it, with TASK_COORDINATOR_SOCKET set.")
        sys.exit(2)
    parser = argparse.ArgumentParser()
    parser.add_argument("--root", action="append", help="a folder to import from; the first names the modules")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that imports the bundle")
    parser.add_argument("--extension", help="a module that implements program.Extension")
    options = parser.parse_args()
    # A task may itself have started this host, whose processes are not that task's children.
    os.environ.pop(PARENT_VARIABLE, None)
    folder = Path(socket).parent
    command = Command(options.python, options.root or [str(Path.cwd())], options.extension, dict(os.environ), folder)
    # Where `subprocess` really forks, gRPC's own fork handlers can abort the child. The user's code is not affected.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit())
    try:
        with contextlib.closing(Pool(command)) as pool:
            # Imported late, so that the fork server is already starting.
            from handler_sdk._host.server.front import serve

            server = serve(pool, socket)  # noqa: F841 (a server stops when it is collected)
            while os.read(0, 4096):
                pass
    except LoadFailed as error:
        sys.exit(str(error))
    except SystemExit:
        pass
    finally:
        with contextlib.suppress(OSError):
            for name in (Path(socket).name, *PRIVATE_FILES):
                (folder / name).unlink(missing_ok=True)
            folder.rmdir()
    os._exit(0)


main()
