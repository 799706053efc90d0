"""`flyte-fleet diff`: show what a change to a stack does to pools, tasks and Flyte."""
