"""Where a task runs: its way through Flyte, the API server and the scheduler."""
