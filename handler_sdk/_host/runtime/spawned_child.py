"""Prepares a process that a task's `multiprocessing` has spawned, to import the bundle as the task's own does."""

import contextlib
import importlib
import os
from typing import Any

from handler_sdk._host.messages import HostFiles
from handler_sdk._host.runtime import airflow_imports, debugging, withheld
from handler_sdk._host.runtime.channel import Channel
from handler_sdk._host.runtime.importer import Importer
from handler_sdk._session import PARENT_VARIABLE

_for_life = contextlib.ExitStack()


def prepare() -> None:
    if PARENT_VARIABLE not in os.environ:
        return  # It was started while the bundle was being described, when there is no try.
    channel = Channel(os.environ[PARENT_VARIABLE])
    reply = channel.ask(describe="bundle")
    bundle: HostFiles = reply["bundle"]

    def connect_airflow() -> None:
        if bundle.extension:
            extension: Any = importlib.import_module(bundle.extension)
            extension.attach(bundle.files)
            _for_life.enter_context(extension.serving(channel))

    importer = Importer(bundle.roots, bundle.paths)
    importer.use(bundle)
    withheld.guard(bundle.withheld)
    importer.enter_archive_of(reply["steps"])
    airflow_imports.install(connect_airflow)
    debugging.install()
