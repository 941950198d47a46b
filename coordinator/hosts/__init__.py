"""Runs tries in the processes that hold handlers.

`host.Host` is the interface, `bundle_hosts.BundleHosts` keeps the hosts, and every try goes through
`dispatch.Dispatch`.
"""
