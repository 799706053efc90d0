"""Find mistakes in Helm values that Flyte silently accepts."""
