"""`flyte-fleet render`: write a stack's Helm values, manifests and nodes to files."""
