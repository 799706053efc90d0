"""What the planner needs to know of a kind of cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Cloud
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import in_domain
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Taint

Kind = Literal["gke", "gke-autopilot", "eks", "aks"]


class Platform:
    kind: Kind
    title: str
    cloud: Cloud
    # The label in which the cloud names a node's pool.
    pool_label: str
    # Labels that mark a spot node.
    spot_labels: Mapping[str, str]
    reserved_domains: tuple[str, ...]
    reserved_keys: frozenset[str] = frozenset()
    disk_range_gb: tuple[int, int]
    most_nodes: int
    # A reservation holds machines in one zone.
    has_zonal_reservations = True
    # What the user has to do about a habit of the cloud that the fleet cannot switch off. None where it has none.
    zone_rebalancing_fix: str | None = None
    node_cache_fix: str | None = None
    auto_provisioning_fix: str | None = None

    def reserves(self, key: str) -> bool:
        """Whether the cloud or the kubelet refuses this key as a user's label."""
        domains = ("kubernetes.io", "k8s.io", *self.reserved_domains)
        return key in self.reserved_keys or any(in_domain(key, domain) for domain in domains)

    def partitions(self, card: Card) -> list[str]:
        """The MIG profiles that this cloud can make of the card."""
        raise NotImplementedError

    def brings_device_plugin(self, hardware: Hardware) -> bool:
        """Whether the cloud, or the node's image, advertises the GPUs by itself."""
        raise NotImplementedError

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        """What the cloud adds to a node, besides its pool's name."""
        raise NotImplementedError

    def automatic_taints(self, hardware: Hardware, existing: bool) -> tuple[Taint, ...]:
        return ()

    def restated_taints(self, hardware: Hardware) -> tuple[Taint, ...]:
        """Return those of the cloud's own taints that a pool has to declare too, or an edit would drop them."""
        return ()

    def expected_labels(self, hardware: Hardware) -> dict[str, str]:
        """Labels that the cloud does not set or keep, and that its autoscaler or other software looks for."""
        return {}

    def is_auto_provisioned(self, node: Node) -> bool:
        """Return whether the node is in a pool that the cloud made by itself, for pods that were waiting."""
        return False

    def zone_label(self, location: str | None, zone: str) -> str:
        return zone

    def autoscaler_tags(self, labels: Mapping[str, str], taints: Sequence[Taint], node: Node) -> dict[str, str]:
        """Cloud tags from which the autoscaler learns what a node of an empty pool would be."""
        return {}

    def node_at_zero(self, hardware: Hardware, tags: Mapping[str, str], node: Node) -> Node:
        """The node that the autoscaler imagines for an empty pool."""
        return replace(node, allocatable=node.capacity)

    def declaration_problems(
        self, labels: Mapping[str, str], taints: Sequence[Taint]
    ) -> Iterator[tuple[tuple[str | int, ...], str, str]]:
        """Path in the pool, cause and fix, for a user's label or taint that only this cloud refuses."""
        return iter(())
