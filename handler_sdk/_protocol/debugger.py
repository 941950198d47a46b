"""How a command offers its terminal to the debugger of a Python task."""

TERMINAL_VARIABLE = "TASK_COORDINATOR_TERMINAL"
"""The path of a Unix socket. A process sends its id and its task's label in one line, and in its turn gets one
byte with the descriptors for input and output. It gives the terminal back by closing the connection."""
POST_MORTEM_VARIABLE = "TASK_COORDINATOR_PDB"
"""Set if a task that raises is to open a prompt."""
