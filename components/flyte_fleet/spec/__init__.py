"""What a user declares, and reading it."""
