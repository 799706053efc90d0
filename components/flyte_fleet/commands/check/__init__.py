"""`flyte-fleet check`: check a stack, and show which task runs on which pool."""
