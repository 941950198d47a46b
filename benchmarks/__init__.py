"""Measures the coordinator beside its peers."""
