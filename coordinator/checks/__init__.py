"""Pure functions from Dags and contracts to diagnostics. `checker.Checker` is the entry point.

The modules here pair stubs with handlers and compare their types. Every other check is one file under `rules`.
"""
