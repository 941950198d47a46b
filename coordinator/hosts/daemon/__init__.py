"""Runs hosts on behalf of Airflow's processes, which then need no gRPC and no threads, and can still fork.

`coordinator serve` shares one server among all the processes of a node. Without it, each starts a private one.
"""
