"""`handler-contract.json`, a saved copy of what a host offers. `saved.find_saved` is the entry point."""
