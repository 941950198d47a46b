# The Python files in this folder run in an environment of their own.
requirements: requirements.txt
