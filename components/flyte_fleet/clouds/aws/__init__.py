"""AWS's rules: EKS."""
