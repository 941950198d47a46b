"""Reads what users write: configuration, bundles, host manifests and YAML Dags."""
