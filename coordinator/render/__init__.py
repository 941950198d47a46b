"""Writes diagnostics, runs, graphs and stubs for people and programs to read."""
