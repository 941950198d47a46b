"""The same chain and fan-out on other engines. Each runs in an environment of its own."""
