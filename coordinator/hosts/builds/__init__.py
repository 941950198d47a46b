"""Makes what a host needs before it can start, or fetches that from the build store.

`folder.ensure_built` is the entry point for a manifest's `build`, and `environment.ensure_installed` for its
`requirements`. Each takes a `job.Job`, and each of those modules has a `publish`.
"""
