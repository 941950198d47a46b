"""Builds, starts and talks to the processes that run handlers."""
