"""Reports, and their three formats: text, Markdown and JSON."""
