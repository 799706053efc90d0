"""The `flyte-fleet` command."""
