"""Words for how a process ended."""

import signal


def describe_exit(code: int) -> str:
    """Completes "the process ...". `code` is negative for a signal, as in `subprocess`."""
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"was killed by {name}" + (", perhaps for lack of memory" if -code == signal.SIGKILL else "")
