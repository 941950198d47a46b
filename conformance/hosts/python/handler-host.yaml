# With no `command`, this is a Python host that loads the .py files beside it.
isolation: fork
