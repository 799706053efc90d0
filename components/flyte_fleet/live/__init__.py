"""Reading a running install: its nodes, its manifests and its values."""
