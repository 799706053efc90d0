"""What a change of a stack does: to pools, to tasks and to Flyte."""
