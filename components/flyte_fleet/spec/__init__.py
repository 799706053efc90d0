"""The stack file: its keys, and the checks that turn it into a Declaration."""
