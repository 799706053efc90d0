"""Azure's rules: AKS."""
