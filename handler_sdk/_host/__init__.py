"""The Python host.

The front serves gRPC and never imports user code or forks. The fork server imports the bundle once and
never starts gRPC. It forks a worker for each try. docs/architecture.md gives the reasons.
"""

import os
import sys

USES_LINUX = sys.platform == "linux" and not os.environ.get("TASK_COORDINATOR_PORTABLE")
"""Whether to use what only Linux offers. The variable lets tests on Linux take the paths that macOS takes."""
