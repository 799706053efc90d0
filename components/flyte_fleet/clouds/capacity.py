"""What a cloud makes of the pool keys for training: fabrics, scarce capacity, local disks, pulls and node versions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flyte_fleet.clouds.overrides import KeyProblem
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.resources import Amounts, is_huge_pages

KEYS = ("fabric", "capacity_block", "flex_start", "local_ssd", "fast_pull", "node_version")

# The values of a pool's `provisioner`.
NODE_GROUP = "node-group"
KARPENTER = "karpenter"


@dataclass(frozen=True)
class Fabric:
    """What the network for training adds to one node, and to the pod of a task that names the pool."""

    # What messages call it, such as EFA.
    name: str
    # The extended resources and huge pages that a node advertises. Huge pages come out of its memory.
    node_resources: Amounts = field(default_factory=dict)
    # How many more bytes of memory the huge pages take on some images.
    memory_margin: int = 0
    # What the task's container asks for. Only a node group's tasks ask for huge pages, since no other autoscaler is
    # told about them.
    requests: Amounts = field(default_factory=dict)
    # The `spec` of each ResourceClaimTemplate that the container claims, by name. One name has one spec in a fleet.
    claims: Mapping[str, Json] = field(default_factory=dict)
    capabilities: tuple[str, ...] = ()
    # The node's folders that the container mounts read-only, by their paths in the container.
    host_paths: Mapping[str, str] = field(default_factory=dict)

    @property
    def devices(self) -> Amounts:
        """Return how many of each network device a node advertises."""
        return {name: count for name, count in self.node_resources.items() if not is_huge_pages(name)}


class NodeLifetime(NamedTuple):
    """A limit on how long a pool's nodes last."""

    # The pool's key that causes it.
    key: Literal["capacity_block", "flex_start"]
    # The end of a sentence that starts "EKS ends the nodes of the pool h100", such as "7 days after each starts".
    ends: str
    # What to do besides saving checkpoints, as whole sentences.
    fix: str = ""


class PoolRequest(NamedTuple):
    """One pool's keys, for the checks that only its cloud has."""

    hardware: Hardware
    # NODE_GROUP, KARPENTER, or None for an existing pool.
    provisioner: str | None
    min: int
    has_reservation: bool
    # The block's id, if it is known before the update.
    capacity_block: str | None
    # This is None if `cluster.version` is not set.
    cluster_minor: int | None
    location: str | None
    overrides: Json
    has_disk_gb: bool


class CapacityRules:
    """These defaults serve no key. A key that is not served is refused before any other method sees it."""

    # For each key that the cloud serves, the provisioners that do.
    served: Mapping[str, tuple[str, ...]] = {}
    # For a key that is not served, or not by every provisioner, the reason. It follows "KEY does nothing here: ".
    reasons: Mapping[str, str] = {}

    def machine_problem(self, key: str, machine: Machine) -> str | None:
        """Return why the machine cannot serve the key, such as `g5.xlarge has no EFA interface`, or None if it can."""
        return None

    def problems(self, pool: PoolRequest) -> Iterator[KeyProblem]:
        """Yield the errors in these keys that only this cloud has. Paths start at the pool."""
        return iter(())

    def needs_one_zone(self, key: str) -> bool:
        """Return whether a pool with this key has to name exactly one zone."""
        return key in ("fabric", "capacity_block")

    def fabric(self, machine: Machine, hardware: Hardware) -> Fabric:
        """Return the fabric of one of the pool's machines. Its labels and taints come from the Platform's methods."""
        raise NotImplementedError

    def group_place(self, hardware: Hardware, has_reservation: bool, subnets: object) -> object:
        """Return the zones or subnets to which the pool's placement group is tied, or None if it has no such group."""
        return None

    def fabric_manifests(self, pools: Mapping[str, Hardware], location: str | None) -> Sequence[Json]:
        """Return the objects, such as a device plugin, that the created pools with a fabric need."""
        return ()

    def with_local_ssd(self, machine: Machine) -> Machine:
        """Return the machine with its ephemeral storage on local disks: `local_ssds` or `ephemeral_gib` is set."""
        raise NotImplementedError

    def lifetime(self, hardware: Hardware) -> NodeLifetime | None:
        """Return when the cloud ends the pool's nodes, or None if it sets no limit."""
        return None
