"""Reads what a Python function does from its source, without running it. `source.PythonSources` is the entry point."""
