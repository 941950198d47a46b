"""Checks a host against the protocol. README.md, beside this file, explains the cases."""
