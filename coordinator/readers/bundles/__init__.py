"""Finds the files of a bundle."""
