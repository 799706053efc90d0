"""InfiniBand, local disks and artifact streaming on AKS. docs/training/azure.md gives the rules."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from flyte_fleet.clouds.azure.local_disks import ephemeral_os_disk_gib
from flyte_fleet.clouds.capacity import KARPENTER, NODE_GROUP, CapacityRules, Fabric, PoolRequest
from flyte_fleet.clouds.overrides import KeyProblem, set_twice
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware

# The SR-IOV device plugin advertises one for each adapter. The other plugin's name, rdma/shared_ib, cannot be written
# in an autoscaler tag, where '_' stands for '/'.
INFINIBAND = "rdma/ib"

# The number of InfiniBand adapters, by a pattern for the size's name in lower case. A `shape` can describe an HB size.
_ADAPTERS = {r"standard_nd96[a-z]*r(_[ah][12]00)?_v[45]": 8, r"standard_(nd40|h[bcx][0-9-]+)rs(_v[2-4])?": 1}


def _adapters(machine: Machine) -> int:
    return next((count for pattern, count in _ADAPTERS.items() if re.fullmatch(pattern, machine.name.lower())), 0)


class AksCapacity(CapacityRules):
    served = {"fabric": (NODE_GROUP,), "local_ssd": (NODE_GROUP,), "fast_pull": (KARPENTER,)}
    reasons = {
        "fabric": "only the nodes of one scale set share an InfiniBand network",
        "local_ssd": "node auto-provisioning chooses the kind of disk by itself",
        "fast_pull": "the provider's agent pool has no argument for artifact streaming",
    }

    def machine_problem(self, key: str, machine: Machine) -> str | None:
        if key == "fabric" and not _adapters(machine):
            return f"{machine.name} is not a size with InfiniBand that flyte-fleet knows"
        if key == "local_ssd" and not ephemeral_os_disk_gib(machine.name):
            return f"{machine.name} has no local disk for the OS, or flyte-fleet does not know its size"
        if key == "fast_pull" and machine.arch != "amd64":
            return f"artifact streaming works only on x86, and {machine.name} is an Arm machine"
        return None

    def needs_one_zone(self, key: str) -> bool:
        # A scale set without zones is on one InfiniBand network too, and some regions have no zones.
        return False

    def problems(self, pool: PoolRequest) -> Iterator[KeyProblem]:
        hardware = pool.hardware
        if hardware.fabric and pool.provisioner and len(hardware.zones) > 1:
            message = (
                f"with fabric, all of a pool's nodes must be in one zone, and this pool is in {len(hardware.zones)}"
            )
            yield (
                ("fabric",),
                message,
                f'Set the pool\'s `zones` to one zone, such as `zones: ["{hardware.zones[0]}"]`.',
            )
        if hardware.local_ssd:
            yield from set_twice(pool.overrides, "local_ssd", "os_disk_type", "kubelet_disk_type")
        if hardware.local_ssd and pool.has_disk_gb:
            message = f"with local_ssd the OS disk is the machine's local disk, of {hardware.machine.ephemeral_gib} GiB"
            yield ("disk_gb",), message, "Remove `disk_gb` or `local_ssd`."

    def fabric(self, machine: Machine, hardware: Hardware) -> Fabric:
        adapters = {INFINIBAND: _adapters(machine)}
        # RDMA locks memory, which a container may not do beyond 64Ki without this capability.
        return Fabric("InfiniBand", node_resources=adapters, requests=adapters, capabilities=("IPC_LOCK",))

    def with_local_ssd(self, machine: Machine) -> Machine:
        return replace(machine, ephemeral_gib=ephemeral_os_disk_gib(machine.name))
