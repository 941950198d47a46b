"""Runs a Dag on this machine."""
