"""Other forms of what a workspace holds: Python stubs, Mermaid, and a web page."""
