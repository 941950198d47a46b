"""Ways for a handler to end other than by returning. Any other exception fails the try, which may be retried."""


class SkipTask(Exception):
    """Raise this to mark the task as skipped."""


class FailTask(Exception):
    """Raise this to fail the task without using its remaining retries."""
