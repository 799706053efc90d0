"""The routing policy, with which the API server sends a task's pod to a pool of the right size."""
