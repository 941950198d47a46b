"""Draws a Dag or a run, as Mermaid or as a web page."""
