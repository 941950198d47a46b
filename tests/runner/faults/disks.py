"""Two ways to leave no room under a project's store. Each fills to `room` bytes, and frees the space again."""

import resource
import shutil
import subprocess
from pathlib import Path

_SIZE = 8 << 20


class SizeLimit:
    """The system refuses the coordinator's writes beyond a size. Any user may arrange that."""

    def __init__(self, project):
        self._room = None

    def fill(self, room=0, command=None):
        self._room = room
        if command:
            self.confine(command.pid)

    def confine(self, pid=0):
        if self._room is not None:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (self._room, self._room))

    def free(self):
        self._room = None

    def close(self):
        pass


class Tmpfs:
    """A small file system that really fills up."""

    def __init__(self, project):
        self._folder = project.root / "disk"
        self._folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", self._folder], check=True)
        project.home = self._folder / "home"
        project.env["COORDINATOR_HOME"] = str(project.home)

    @staticmethod
    def is_allowed():
        """Tried in a mount namespace that ends with the attempt."""
        probe = ["unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", Path(__file__).parent]
        return bool(shutil.which("unshare")) and subprocess.run(probe, capture_output=True).returncode == 0

    def fill(self, room=0, command=None):
        with (self._folder / "ballast").open("wb", buffering=0) as ballast:
            # An unbuffered write takes what there is, even while a command is writing too.
            ballast.truncate(ballast.write(bytes(_SIZE)) - room)

    def confine(self):
        pass

    def free(self):
        (self._folder / "ballast").unlink()

    def close(self):
        subprocess.run(["umount", "--lazy", self._folder], check=True)
