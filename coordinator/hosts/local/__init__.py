"""Hosts that are child processes of this one."""
