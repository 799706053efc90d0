"""Each cloud's resources. A module here imports its cloud's SDK, so only the chosen one is ever loaded."""
