"""Reading and writing YAML and JSON: the one place where files become data."""
