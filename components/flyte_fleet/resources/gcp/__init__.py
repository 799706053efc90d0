"""Google Cloud's resources. Only this package imports pulumi_gcp."""
