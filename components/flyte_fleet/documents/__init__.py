"""Reads and writes YAML and JSON. No other package parses files."""
