"""Frozen data with no I/O: Dags, contracts, schemas, payloads, runs and diagnostics."""
