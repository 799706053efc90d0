"""Google Cloud's rules: GKE Standard and Autopilot."""
