"""Generated from proto/host.proto by scripts/generate-python-protocol."""
