"""The real programs that rehearsals, the demo and the tests run."""
