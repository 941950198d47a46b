"""The Python host.

The front serves gRPC and never imports user code or forks. The fork server imports the bundle once and
never starts gRPC. It forks a worker for each try. docs/architecture.md gives the reasons.
"""
