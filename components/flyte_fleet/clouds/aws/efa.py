"""The Elastic Fabric Adapter, for node groups and for Karpenter: interfaces, node resources, and the groups' names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from flyte_fleet.clouds.aws.features import features_of
from flyte_fleet.clouds.capacity import Fabric
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.keys import DOMAIN
from flyte_fleet.kube.quantity import MIB

RESOURCE = "vpc.amazonaws.com/efa"
HUGE_PAGES = "hugepages-2Mi"
# The device plugin runs on the nodes that have this label.
LABEL = f"{DOMAIN}/fabric"
LABEL_VALUE = "efa"

# The EKS user guide says that a node sets aside 5128 pages of 2Mi, and its examples ask for 5120Mi.
_HUGE_PAGES_MIB = 5128 * 2
_REQUEST_MIB = 5120
# EFA's installer really counts CPUs: 110Mi for each of two endpoints on a core, which may have one vCPU or two.
_ENDPOINT_MIB = 110


class Interface(NamedTuple):
    card: int
    device: int
    type: Literal["interface", "efa-only"]


def interfaces(machine: Machine) -> tuple[Interface, ...]:
    """Return the layout that the EC2 user guide recommends: one interface for IP, and an EFA on each card that can.

    An `efa-only` interface takes no IP address, and cannot be the first device of the first card.
    """
    efas = (Interface(card, 0 if card else 1, "efa-only") for card in features_of(machine).efa_cards)
    return (Interface(0, 0, "interface"), *efas)


def fabric(machine: Machine) -> Fabric:
    """Return the machine's EFA. A task asks for no more huge pages than any image sets aside."""
    count = len(features_of(machine).efa_cards)
    least_mib, most_mib = machine.vcpus * _ENDPOINT_MIB, machine.vcpus * 2 * _ENDPOINT_MIB + 2
    return Fabric(
        "EFA",
        node_resources={RESOURCE: count, HUGE_PAGES: _HUGE_PAGES_MIB * MIB},
        requests={RESOURCE: count, HUGE_PAGES: min(_REQUEST_MIB, least_mib) * MIB},
        memory_margin=max(0, most_mib - _HUGE_PAGES_MIB) * MIB,
    )


def has_placement_group(hardware: Hardware, has_reservation: bool) -> bool:
    """Return whether the pool's nodes go in a placement group. Reserved machines already have their place."""
    return hardware.fabric and not (hardware.capacity_block or has_reservation)


def group_name(cluster: str, pool: str, hardware: Hardware, subnets: Sequence[str]) -> str:
    """Return the name of the pool's placement group. It has the zone or the subnet, since a group cannot move."""
    return "-".join((DOMAIN, cluster, pool, *(hardware.zones or subnets)))


def fabric_tags(cluster: str, pool: str) -> dict[str, str]:
    """Return the tags of a pool's security group and placement group, by which a node class finds the first."""
    return {f"{DOMAIN}/cluster": cluster, LABEL: pool}
