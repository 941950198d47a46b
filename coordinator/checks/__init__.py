"""Pure functions from a Dag and its handlers to diagnostics."""
