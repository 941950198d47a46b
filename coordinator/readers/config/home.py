"""The folder in which the coordinator keeps runs, records and fetched bundles."""

import contextlib
from pathlib import Path

_OURS = frozenset({"airflow", "bundles", "diff", "environments", "records", "runs", ".gitignore"})


def make_home(home: Path) -> None:
    """Private to the user, since it holds the tasks' data, and kept out of version control.

    Loading the bundles, or a call that wrote a file, may have made the folder already.
    One that holds anything else is left as it is.
    """
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore, names = home / ".gitignore", {path.name for path in home.iterdir()}
    # A full disk leaves the file empty.
    if names <= _OURS and not (ignore.name in names and ignore.stat().st_size):
        with contextlib.suppress(PermissionError):
            home.chmod(0o700)
        ignore.write_text("*\n")
