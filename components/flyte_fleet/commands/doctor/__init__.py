"""What is wrong with an install, why, and the fix."""
