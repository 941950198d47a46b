"""Compares two snapshots of a project. `compare.compare` is the entry point, and is a pure function."""
