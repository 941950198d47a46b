"""Loads a project's bundles and checks them. `workspace.Workspace` is the entry point."""
