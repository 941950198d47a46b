import shutil

import pytest

from coordinator.hosts.builds import folder
from coordinator.hosts.builds.job import BuildSettings, Job
from coordinator.model.limits import Limits
from coordinator.readers.contract_file import ContractFile, Sources
from coordinator.readers.host_manifest import read_manifest


class Clone:
    """One copy of a host's folder. The copies in a test share a store, and a log to which `$RAN` adds a line."""

    def __init__(self, root, name):
        self.root, self.folder, self.store = root, root / name, root / "store"
        self.announced = []

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        return self

    def copy(self, name):
        shutil.copytree(self.folder, self.root / name)
        return Clone(self.root, name)

    def job(self, *, has_store=True, is_wanted=lambda: True, **limits):
        manifest = read_manifest(self.folder / "handler-host.yaml", Limits())
        settings = BuildSettings(self.store.as_uri() if has_store else None, self.root / "environments")
        env = {"RAN": str(self.root / "ran")}
        return Job(manifest, env, settings, Limits(**limits), self.announced.append, is_wanted)

    def build(self, **options):
        """How many times the build's command ran."""
        log = self.root / "ran"
        log.write_text("")
        folder.ensure_built(self.job(**options))
        return len(log.read_text())

    def publish(self, **options):
        self.build()
        return folder.publish(self.job(**options), ContractFile(1, "shell", [], Sources([]), ""))


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path, "first")
