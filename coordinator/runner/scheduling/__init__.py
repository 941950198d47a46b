"""Decides which task instances run, and when. It does no I/O."""
