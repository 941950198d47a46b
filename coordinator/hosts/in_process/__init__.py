"""Runs Python tasks in a test's own process, where its mocks are. Start reading at `host`.

`turns` runs one try at a time, `code` gives each run its own import of the Dag's files, `patches` finds what the test
has patched in those, and `surroundings` has the rest of what a try borrows from the process.
"""
