"""Gives a versioned bundle of handlers one release, which every node of the deployment uses.

`store` keeps it, `promotion` moves it on to the newest commit, and `dag_fit` holds back the Dags that it would break.
`new_run` puts those together for a task, and `commits` fetches and builds on this node.
`follower` and `command` are programs, for `serve` and for `releases`.
"""
