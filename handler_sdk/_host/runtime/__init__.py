"""The processes that import and run user code. They fork, so they may start neither gRPC nor threads."""
