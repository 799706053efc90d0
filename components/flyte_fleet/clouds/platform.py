"""The interface to one kind of cluster. Code outside a cloud's folder learns that cloud's rules only from here."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from flyte_fleet.clouds.allocatable import NodeOverhead, NodeResources, subtract_overhead, with_resources
from flyte_fleet.clouds.capacity import CapacityRules
from flyte_fleet.clouds.catalogue import Catalogue
from flyte_fleet.clouds.foundation import FoundationRules
from flyte_fleet.clouds.identity import WorkloadIdentity
from flyte_fleet.clouds.karpenter import KarpenterRules
from flyte_fleet.clouds.overrides import KeyProblem, OverrideRules
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.names import in_domain
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.taints import Taint

Kind = Literal["gke", "gke-autopilot", "eks", "aks"]


class GpuKeys(NamedTuple):
    """The keys of the node labels that name a node's GPU model and its MIG profile."""

    accelerator: str
    partition: str


class Advice(NamedTuple):
    """A finding that does not yet have a place in the stack file."""

    id: str
    message: str
    fix: str


@dataclass(frozen=True)
class NodeGroup:
    """What a stack file asks of one managed node group."""

    name: str
    hardware: Hardware
    min: int
    max: int
    # The user's own taints, without the fleet's.
    taints: Sequence[Taint]


class Platform:
    # The value of `cluster.kind`, and the name to use in messages.
    kind: Kind
    title: str
    # The name of the cloud's folders under clouds/ and resources/.
    cloud: str
    catalogue: Catalogue
    identity: WorkloadIdentity
    overrides: OverrideRules
    foundation: FoundationRules
    capacity: CapacityRules = CapacityRules()
    # None where the fleet cannot use Karpenter.
    karpenter: KarpenterRules | None = None

    # The cluster.

    # The cluster key that, together with `name`, identifies a cluster.
    scope_key: Literal["location", "resource_group"] = "location"
    # The Pulumi config key, as `package:name`, that gives the scope if the stack file leaves it out.
    scope_config_key: str | None = None
    # The Pulumi config keys that choose the cloud account.
    account_config_keys: tuple[str, ...] = ()
    # The keys that a deployment needs, each with the value to add. A node key may be on the cluster or on each pool.
    required_cluster_keys: Mapping[str, str] = {}
    required_node_keys: Mapping[str, str] = {}
    # The cluster and pool keys that are errors on this platform, each with the reason.
    unsupported_keys: Mapping[str, str]
    # The cloud has no node pools. It creates a node for each pod that it admits, from the pod's node selectors.
    makes_node_per_pod = False
    # If false, pools grow and shrink only when the user runs Cluster Autoscaler.
    has_autoscaler = True
    # The cloud runs NVIDIA's device plugin on every GPU node.
    runs_device_plugin = False

    # Labels and taints.

    # The label in which the cloud names a node's pool.
    pool_label: str
    # The labels of a spot node, and of a node whose GPUs the cloud time-slices.
    spot_labels: Mapping[str, str]
    time_slicing_labels: Mapping[str, str] = {}
    # The labels in which the cloud, or its autoscaler, expects the GPU model and the MIG profile.
    gpu_keys: GpuKeys | None = None
    reserved_domains: tuple[str, ...]
    reserved_keys: frozenset[str] = frozenset()

    # Zones.

    zone_pattern: str
    zone_example: str
    zone_names_start_with_region = True
    # A pool's subnets decide its zones.
    has_zonal_subnets = False
    # A reservation holds machines in one zone.
    has_zonal_reservations = True

    # Managed node groups.

    disk_range_gb: tuple[int, int]
    most_nodes: int
    allows_several_machine_types = False
    allows_several_subnets = True
    longest_pool_name: int
    # The stack-file keys that replace a pool here, besides those that do on every cloud. They are hashed into the
    # pool's name, so a change to this list replaces users' pools.
    replacing_keys: tuple[str, ...]
    # What the user should do about a behaviour that the fleet cannot turn off. None if the cloud does not have it.
    zone_rebalancing_fix: str | None = None
    node_cache_fix: str | None = None
    auto_provisioning_fix: str | None = None

    # Admission.

    @property
    def short_title(self) -> str:
        """Return the platform's name as the subject of a sentence, such as `Autopilot`."""
        return self.title

    def admission_problem(self, demands: Demands) -> str | None:
        """Return why the cloud's own admission rules deny the pod, or None if they admit it."""
        return None

    def unconfirmed_admission(self, demands: Demands) -> Advice | None:
        """Return a warning if the cloud does not document whether it admits a pod that names its GPU in this way."""
        return None

    # Machines.

    def node_overhead(self, machine: Machine, disk_gb: int, minor: int) -> NodeOverhead:
        """Return the parts of a node that tasks do not get."""
        raise NotImplementedError

    def node_resources(self, machine: Machine, disk_gb: int, minor: int) -> NodeResources:
        """Return a node's capacity and what is left of it for tasks. `minor` is 36 for Kubernetes 1.36."""
        return subtract_overhead(machine, disk_gb, self.node_overhead(machine, disk_gb, minor))

    def pool_resources(self, hardware: Hardware, machine: Machine, cluster_minor: int) -> NodeResources:
        """Return the resources of one of the pool's machines, at the nodes' own version and with their fabric."""
        resources = self.node_resources(machine, hardware.disk_gb, hardware.node_minor or cluster_minor)
        if not hardware.fabric:
            return resources
        fabric = self.capacity.fabric(machine, hardware)
        return with_resources(resources, fabric.node_resources, fabric.memory_margin)

    def ephemeral_ssds(self, overrides: Mapping[str, Any]) -> int | None:
        """Return how many local SSDs the overrides use for ephemeral storage, or None if they do not change that."""
        return None

    def partitions(self, card: Card) -> list[str]:
        """Return the MIG profiles that this cloud can create on the card."""
        raise NotImplementedError

    def brings_device_plugin(self, hardware: Hardware) -> bool:
        """Return whether the cloud or the node's image advertises these GPUs without help from the fleet."""
        return self.runs_device_plugin

    # A pool's nodes.

    def reserves(self, key: str) -> bool:
        """Return whether the cloud or the kubelet refuses a user's label with this key."""
        domains = ("kubernetes.io", "k8s.io", *self.reserved_domains)
        return key in self.reserved_keys or any(in_domain(key, domain) for domain in domains)

    def automatic_labels(self, hardware: Hardware) -> dict[str, str]:
        """Return the labels that the cloud adds to a node, besides its pool's name."""
        raise NotImplementedError

    def automatic_taints(self, hardware: Hardware, existing: bool) -> tuple[Taint, ...]:
        """Return the taints that the cloud is sure to add to a node."""
        return ()

    def restated_taints(self, hardware: Hardware) -> tuple[Taint, ...]:
        """Return those of the cloud's own taints that a pool has to declare too, or an edit would drop them."""
        return ()

    def expected_labels(self, hardware: Hardware) -> dict[str, str]:
        """Return the labels that a pool has to declare because the autoscaler or other software looks for them."""
        return {}

    def is_auto_provisioned(self, node: Node) -> bool:
        """Return whether the node is in a pool that the cloud created by itself for pending pods."""
        return False

    def region_of(self, location: str) -> str:
        """Return the region of a cluster's location, which may be a zone."""
        return re.sub(r"(?<=[0-9])-[a-z]$", "", location.lower().replace(" ", ""))

    def pool_zones(self, zones: Sequence[str], location: str | None) -> Sequence[str]:
        """Return a pool's zones as the cloud's API names them, given those in the stack file."""
        return zones

    def zone_label(self, location: str | None, zone: str) -> str:
        """Return the value of the zone label on a node in that zone."""
        return zone

    def autoscaler_tags(self, labels: Mapping[str, str], taints: Sequence[Taint], node: Node) -> dict[str, str]:
        """Return the cloud tags that describe the node to the autoscaler while its pool is empty."""
        return {}

    def node_at_zero(self, hardware: Hardware, tags: Mapping[str, str], node: Node) -> Node:
        """Return the template node that the autoscaler builds for an empty pool."""
        return replace(node, allocatable=node.capacity)

    # Checking and creating a managed node group.

    def declaration_problems(self, labels: Mapping[str, str], taints: Sequence[Taint]) -> Iterator[KeyProblem]:
        """Yield each of the user's labels and taints that only this cloud refuses. Paths start at the pool."""
        return iter(())

    def advise(self, group: NodeGroup) -> Iterator[Advice]:
        """Yield the warnings about a node group that only this cloud has."""
        return iter(())

    def pool_name(self, stem: str, suffix: str) -> str:
        """Return a name that the cloud accepts for a pool, shortening the stem if it has to."""
        return f"{stem[: self.longest_pool_name - len(suffix) - 1].rstrip('-')}-{suffix}"

    def initial_nodes(self, group: NodeGroup) -> int:
        """Return how many nodes the cloud starts before it reports a new pool as created."""
        return group.min
