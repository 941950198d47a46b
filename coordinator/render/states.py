"""How states and times look on a terminal."""

from coordinator.model.run import State

COLOURS = {
    State.SUCCESS: "green",
    State.FAILED: "red",
    State.SKIPPED: "magenta",
    State.UPSTREAM_FAILED: "yellow",
    State.UP_FOR_RETRY: "yellow",
    State.UP_FOR_RESCHEDULE: "cyan",
    State.RUNNING: "cyan",
}


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"
