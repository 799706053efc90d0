"""What a task needs besides a node: a server that starts, an account, and a way to its bucket."""
