"""`flyte-fleet explain`: say where one task runs, and why."""
