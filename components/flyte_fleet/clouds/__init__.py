"""Each cloud's rules, in its own folder, behind the Platform interface. Nothing here imports Pulumi."""
