"""Checks of what a task needs besides a node: a Flyte server that starts, a service account, and bucket access."""
