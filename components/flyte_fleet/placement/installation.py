"""The inputs of placement: Helm values, manifests, nodes and versions, from a plan or from a live cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.platform import Kind, Platform
from flyte_fleet.documents.document import Document, Json
from flyte_fleet.findings import Where
from flyte_fleet.flyte.chart import Chart
from flyte_fleet.flyte.plugins import Plugin
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.versions import FlyteVersion
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import Amounts

# A zone and a subnet. None means that the stack file leaves the choice to the cloud.
ZoneAndSubnet = tuple[str | None, object]


@dataclass(frozen=True)
class Installation:
    flyte_version: FlyteVersion
    # The merged Helm values, with every secret masked.
    values: Json
    manifests: tuple[Json, ...]
    # The nodes behind each name that a placement can give: one for each of a pool's zones and machine types.
    pools: Mapping[str, tuple[Node, ...]]
    kind: Kind | None = None
    # 36 for Kubernetes 1.36.
    kubernetes_minor: int | None = None
    release: str = "flyte-binary"
    namespace: str = "flyte"
    # The plugins that the stack names in `flyte.plugins`.
    plugins: tuple[Plugin, ...] = ()
    # The autoscaler's template nodes for each pool while it is empty. A pool that nothing scales has no entry.
    nodes_at_zero: Mapping[str, tuple[Node, ...]] = field(default_factory=dict)
    # The user's own values, so that a finding can point at a line.
    value_sources: tuple[Document, ...] = ()

    @property
    def platform(self) -> Platform | None:
        """Return the cloud's rules, or None if the kind of cluster is not known."""
        return PLATFORMS[self.kind] if self.kind else None

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.values, self.flyte_version, self.release, self.namespace)

    @property
    def makes_node_per_pod(self) -> bool:
        """Return whether the cloud creates a node for each pod that it admits, so the listed nodes set no limit."""
        return bool(self.platform and self.platform.makes_node_per_pod)


@dataclass(frozen=True)
class PoolTraits:
    """What a pool is meant to be and can do. Placement never reads this: the proof checks placements against it."""

    name: str
    # The GPU model, spelt as a task would.
    accelerator: str | None
    partition: str | None
    time_slices: int | None
    # What a node advertises. Each slice counts as one GPU.
    gpus: int
    vcpus: int
    memory_mib: int
    arch: str
    # What one task is sure to get on an empty node.
    assured: Amounts
    places: frozenset[ZoneAndSubnet]
    spot: bool
    # A spot pool without `spot_for: all`.
    interruptible_only: bool
    opt_in: bool
    allows_small_tasks: bool
    # The setting that keeps new tasks off the pool: `draining: true` or `max: 0`.
    closed_by: str | None
    starts_empty: bool
    # The fleet's own DaemonSet has to advertise its GPUs.
    needs_device_plugin: bool
    # The fleet cannot change the pool's labels, taints or size.
    read_only: bool = False
    # If false, the pool is only a set of node selectors. Other pools may select the same nodes, no taint can close
    # it, and removing it deletes no node.
    has_own_nodes: bool = True
    # A node is created to fit each pod that selects the pool's labels. So the routing policy gives a task those
    # selectors, and has no larger nodes to keep it off.
    routed_by_selector: bool = False
    # If false, a running node keeps the labels and taints that it started with, and no edit deletes it.
    edits_reach_nodes: bool = True
    # The name of the network for training that its PodTemplate asks for, such as EFA.
    fabric: str | None = None
    where: Where = field(default=Where(), compare=False)

    @property
    def closed(self) -> bool:
        return self.closed_by is not None

    @property
    def closed_by_affinity(self) -> bool:
        """Return whether the pool is closed, and pods have to avoid it because no taint can reach its nodes."""
        return self.closed and not self.edits_reach_nodes

    @property
    def node_type(self) -> tuple[object, ...]:
        """Return a key that is equal for pools whose nodes differ only in size and zone."""
        return self.accelerator, self.partition, self.time_slices, self.arch, self.spot, self.interruptible_only

    def is_smaller_than(self, other: PoolTraits) -> bool:
        """Return whether a task that fits this pool should keep off `other`, leaving zones aside."""
        if self.opt_in or other.opt_in or self.closed or self.node_type != other.node_type:
            return False
        if self.gpus != other.gpus:
            return self.gpus < other.gpus
        same_size = (self.vcpus, self.memory_mib) == (other.vcpus, other.memory_mib)
        return self.vcpus <= other.vcpus and self.memory_mib <= other.memory_mib and not same_size

    def covers(self, other: PoolTraits) -> bool:
        """Return whether this pool is in every zone of `other`, so that a task tied to a zone can move here."""
        return self.places >= other.places


@dataclass(frozen=True)
class Workload:
    """A task from the stack file's `workloads`, and the pools on which it is expected to run.

    A job is one Workload for each of its roles, all with the job's name.
    """

    name: str
    task: Task
    expect: frozenset[str] | None = None
    where: Where = field(default=Where(), compare=False)
    role: str | None = None
    # How many such pods must run at once, if that is stated.
    replicas: int | None = None

    @property
    def title(self) -> str:
        return f"{self.name} ({self.role})" if self.role else self.name
