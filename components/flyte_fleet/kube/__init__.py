"""Kubernetes' own rules: quantities, names, taints, selectors, and whether a pod fits a node."""
