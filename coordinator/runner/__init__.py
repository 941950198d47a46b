"""Runs Dags on this machine. `project.Project` is the public API, and `engine.Engine` does its work."""
