"""`flyte-fleet rehearse`: compare the answers of `check` with those of a real, local API server and scheduler."""
