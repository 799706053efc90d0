"""The quota that a stack needs at its peak."""

from __future__ import annotations

from flyte_fleet.clouds.quota import Demand, QuotaNeed, quota_needs
from flyte_fleet.cost.model import FleetCost

_FOUNDATION = "the foundation"


def peak_quota(cost: FleetCost) -> list[QuotaNeed]:
    """Return the quota for every pool at its `max`, and for the foundation's own nodes."""
    # Flex-start uses the quota for spot.
    demands = [
        Demand(name, hardware.machines, each.most_nodes, hardware.spot or hardware.flex_start, hardware.disk_gb)
        for name, each in cost.pools.items()
        for hardware in (each.pool.hardware,)
        # A Capacity Block's machines count against no quota for running instances.
        if not hardware.capacity_block
    ]
    if settings := cost.declaration.foundation:
        nodes, disk_gb = cost.pricing.system_nodes(settings), cost.pricing.system_disk_gb
        demands += [Demand(_FOUNDATION, (machine,), count, disk_gb=disk_gb) for machine, count in nodes]
    return quota_needs(cost.declaration.platform, demands)
