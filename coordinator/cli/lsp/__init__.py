"""The language server. `server.serve` is the entry point."""
