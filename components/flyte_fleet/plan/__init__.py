"""From a declaration to node pools, Helm values and manifests. Pure."""
