"""Checks the promises against the values, manifests and nodes that a plan made. It never imports the planner."""
