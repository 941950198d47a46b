"""The host's gRPC server. It has threads, and never imports user code or forks."""
