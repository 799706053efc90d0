"""Azure's resources. Only this package imports pulumi_azure_native."""
