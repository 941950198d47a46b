"""Works out what a Dag will do without running it. `dag.DagPreviewer` makes the stored preview, and `asked` renders.

No task runs and no secrets backend is asked. The user's macros, filters and callable fields run only in `asked`.
"""
