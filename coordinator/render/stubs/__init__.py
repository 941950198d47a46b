"""Writes typed Python stubs for handlers."""
