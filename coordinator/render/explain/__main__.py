"""Prints docs/reference/diagnostics.md."""

from coordinator.render.explain.catalogue import explanations
from coordinator.render.explain.text import as_page

print(as_page(explanations().values()), end="")
