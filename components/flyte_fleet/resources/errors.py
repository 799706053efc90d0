"""The error that ends a Pulumi program with findings."""

import pulumi

from flyte_fleet.findings import FleetError


class FleetRunError(FleetError, pulumi.RunError):
    """A FleetError that Pulumi prints without a traceback, as it does every RunError."""
