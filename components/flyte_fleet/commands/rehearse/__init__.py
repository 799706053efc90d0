"""A real API server and scheduler on loopback, and how their answers compare with the proof's."""
