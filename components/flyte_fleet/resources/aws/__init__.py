"""AWS's resources. Only this package imports pulumi_aws."""
