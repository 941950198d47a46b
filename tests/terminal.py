"""Runs the `coordinator` command on a pseudo-terminal, and shows what a person would see on the screen."""

import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios

import pyte

from tests.project import eventually

COLUMNS, LINES = 120, 50
# Only a controlling terminal turns Ctrl-C into a signal. A shell's background job starts with that signal ignored.
_TAKE_CONTROL = (
    "import os, signal, sys; os.login_tty(os.dup(0)); signal.signal(signal.SIGINT, signal.SIG_DFL);"
    " os.execv(sys.argv[1], sys.argv[1:])"
)


class Terminal:
    """A context manager."""

    def __init__(self, project, *arguments):
        self.screen = pyte.Screen(COLUMNS, LINES)
        self._stream = pyte.ByteStream(self.screen)
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        os.set_blocking(self._ours, False)
        env = {k: v for k, v in project.env.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")} | {"TERM": "xterm"}
        command = [sys.executable, "-c", _TAKE_CONTROL, *project.command, *arguments]
        self._process = subprocess.Popen(command, cwd=project.root, env=env, stdin=theirs)
        os.close(theirs)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        os.close(self._ours)

    @property
    def text(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._ours, 1 << 16):
                self._stream.feed(chunk)
        return "\n".join(line.rstrip() for line in self.screen.display).strip("\n")

    def wait_for(self, text):
        eventually(lambda: text in self.text)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def finish(self):
        """The exit status."""
        eventually(lambda: self.text is not None and self._process.poll() is not None)
        return self._process.returncode
