"""Pure functions from Dags and contracts to diagnostics. `checker.Checker` is the entry point."""
