"""What the coordinator and the Python host share: the code generated from proto/host.proto, and a few words.

Importing the package itself loads neither protobuf nor gRPC.
"""

import signal

from handler_sdk._context_keys import CONTEXT_KEYS as CONTEXT_KEYS

KEEP_OPEN = ("keep-open", "yes")
"""The metadata with which the coordinator asks the front to wait for another `start` after each outcome."""


def describe_exit(code: int) -> str:
    """Completes "the process ...". `code` is negative for a signal, as in `subprocess`."""
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"was killed by {name}" + (", perhaps for lack of memory" if -code == signal.SIGKILL else "")
