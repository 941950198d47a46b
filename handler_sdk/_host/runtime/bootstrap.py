"""The script that starts a fork server or a spawned worker, possibly under another interpreter.

That interpreter need not have the SDK installed: the front lends it its own copy, and pydantic too if it
lacks it and is the same Python version. Nothing else of the front's environment shows through.

A process that `multiprocessing` spawns runs this script again, as it does any program's main script.
"""

import gc
import json
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

PLAN_VARIABLE = "TASK_COORDINATOR_PLAN"


class Lender:
    def __init__(self, folders: "dict[str, str]") -> None:
        self.folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return PathFinder.find_spec(name, [self.folders[name]]) if name in self.folders else None


def borrow() -> "dict[str, Any]":
    """Make the front's packages importable. Returns the plan that names them."""
    plan: dict[str, Any] = json.loads(os.environ[PLAN_VARIABLE])
    sys.meta_path.insert(0, Lender(plan["always"]))
    if plan["python"] == sys.implementation.cache_tag:
        sys.meta_path.append(Lender(plan["if_missing"]))
    return plan


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"handlers need Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}")
    # Importing makes many objects and little garbage.
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    if not sys.flags.safe_path:
        del sys.path[0]
    plan = borrow()
    try:
        from pydantic import VERSION

        if tuple(map(int, VERSION.split(".")[:2])) < (2, 11):
            raise ImportError(f"pydantic {VERSION} is too old for the SDK")
        from handler_sdk._host.runtime import fork_server
    except ImportError as error:
        sys.exit(f"{error}; run: {sys.executable} -m pip install 'pydantic>=2.11'")
    fork_server.main(plan["control"], plan["lifeline"], thresholds)


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__" and PLAN_VARIABLE in os.environ:
    borrow()
    from handler_sdk._host.runtime import spawned_child

    spawned_child.prepare()
