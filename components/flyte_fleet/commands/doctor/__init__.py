"""`flyte-fleet doctor` finds why tasks do not run on an existing install, and prints a fix for each cause."""
