"""Read a running install: its nodes, its manifests and its Helm values."""
