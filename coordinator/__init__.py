"""Checks stubs against their handlers and runs Dags. The interface is the `coordinator` command."""
