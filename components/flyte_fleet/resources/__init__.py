"""The Pulumi resources. No other package imports Pulumi."""
