"""What each file gave when it was loaded, kept for as long as what it read is unchanged.

`loader.HostLoader` is the entry point. It asks `store.RecordStore` first, and a host for the rest.
"""
