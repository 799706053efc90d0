"""Pools that are already running: describing them in a stack, and comparing a stack with them."""
