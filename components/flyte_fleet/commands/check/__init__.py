"""`flyte-fleet check`: prove the promises, and show which task runs where."""
