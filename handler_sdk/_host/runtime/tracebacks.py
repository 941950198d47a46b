"""Shows a user's exception without the host's own frames."""

import traceback
from pathlib import Path

_HIDDEN = (str(Path(__file__).parents[2]) + "/", "<frozen importlib")


def summarise(error: BaseException) -> str:
    """The last line of a traceback."""
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    if type(error).__name__ == "BdbQuit":
        return "the debugger was told to quit"
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error.msg}"
    return "".join(traceback.format_exception_only(error)).strip()


def user_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(_HIDDEN)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
    return frames


def user_traceback(error: BaseException, start_in: str | None = None) -> str:
    """`start_in` names a file: the frames before its first one are a framework's, and are left out."""
    shown = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in shown.stack if not frame.filename.startswith(_HIDDEN)]
    first = next((index for index, frame in enumerate(frames) if frame.filename == start_in), 0)
    shown.stack[:] = frames[first:]
    return "".join(shown.format())
