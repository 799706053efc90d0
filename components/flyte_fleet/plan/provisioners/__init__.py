"""The ways in which a pool gets its nodes, one file each, and the one registry of them."""

from __future__ import annotations

from flyte_fleet.clouds.platform import Platform
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.plan.provisioners.autopilot import AutopilotProvisioner
from flyte_fleet.plan.provisioners.base import Provisioner
from flyte_fleet.plan.provisioners.existing import ExistingProvisioner
from flyte_fleet.plan.provisioners.karpenter import KarpenterProvisioner
from flyte_fleet.plan.provisioners.karpenter_keys import check_provisioner_key
from flyte_fleet.plan.provisioners.node_group import NodeGroupProvisioner
from flyte_fleet.spec.capacity_keys import check_capacity_keys
from flyte_fleet.spec.cluster_rules import check_placement_keys
from flyte_fleet.spec.machines import HardwareReader, UnknownHardware
from flyte_fleet.spec.model import ClusterSpec, PoolSpec
from flyte_fleet.spec.pool_rules import PoolEntry, check_common_keys
from flyte_fleet.spec.validation import ErrorList

# The last one serves any pool.
PROVISIONERS: list[Provisioner] = [
    AutopilotProvisioner(),
    ExistingProvisioner(),
    KarpenterProvisioner(),
    NodeGroupProvisioner(),
]


def provisioner_for(pool: PoolSpec, platform: Platform) -> Provisioner:
    return next(provisioner for provisioner in PROVISIONERS if provisioner.serves(pool, platform))


def read_hardware(
    name: str, pool: PoolSpec, cluster: ClusterSpec, platform: Platform, errors: ErrorList
) -> Hardware | None:
    """Return what the pool's nodes are made of, or record why that is unknown and return None."""
    try:
        reader = HardwareReader(PoolEntry(name, pool, cluster, platform, errors))
        return provisioner_for(pool, platform).read_hardware(reader)
    except UnknownHardware:
        return None


def check_pool(
    name: str,
    pool: PoolSpec,
    hardware: Hardware | None,
    cluster: ClusterSpec,
    platform: Platform | None,
    errors: ErrorList,
) -> None:
    """Record the pool's other errors, as far as they can be found with what is known of its hardware and platform."""
    check_common_keys(name, pool, hardware, errors)
    if platform:
        check_placement_keys(pool, ("pools", name), cluster.location, platform, errors)
        check_provisioner_key(PoolEntry(name, pool, cluster, platform, errors))
        check_capacity_keys(PoolEntry(name, pool, cluster, platform, errors), hardware)
        provisioner_for(pool, platform).check(PoolEntry(name, pool, cluster, platform, errors))
