"""What the planner hands to the proof and to the resources."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from flyte_fleet.clouds.allocatable import NodeResources
from flyte_fleet.clouds.foundation import FlyteAccounts
from flyte_fleet.clouds.platform import NodeGroup
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.keys import DRAINING
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import Installation, PoolTraits
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred, mask_deferred
from flyte_fleet.spec.model import PoolSpec


@dataclass(frozen=True)
class NodeSize:
    """One size of node that a pool can have. A node group has only one."""

    hardware: Hardware
    # All that such a node carries, including what the cloud adds.
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    resources: NodeResources


@dataclass(frozen=True)
class PlannedPool:
    name: str
    spec: PoolSpec
    hardware: Hardware
    traits: PoolTraits
    # The pool's value, or else the cluster's.
    subnets: tuple[str | Deferred, ...] | Deferred | None
    node_identity: str | Deferred | None
    # The labels and taints that the pool declares. The cloud adds its own to the nodes.
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    # The labels that select the pool's nodes.
    selector: Mapping[str, str]
    # The largest first.
    sizes: tuple[NodeSize, ...]
    # As the cloud would register them: one for each size, zone and machine type.
    nodes: tuple[Node, ...]
    # Pulumi creates a managed node group for the pool, with these tags for the autoscaler.
    is_node_group: bool = False
    autoscaler_tags: Mapping[str, str] = field(default_factory=dict)
    # The pool is a NodePool and a node class, which are in `Plan.pool_manifests`.
    uses_karpenter: bool = False

    @property
    def node_group(self) -> NodeGroup:
        return NodeGroup(self.name, self.hardware, self.spec.min, self.spec.max or 0, self.spec.taints)

    @property
    def template_selector(self) -> Mapping[str, str]:
        """Return the node selector of the pool's PodTemplate. If no taint can close the pool, it matches no node."""
        return {**self.selector, DRAINING: "false"} if self.traits.closed_by_affinity else self.selector

    @property
    def max_nodes(self) -> int:
        """Return the maximum to give the cloud, which refuses zero. The draining taint keeps a `max: 0` pool empty."""
        return max(self.spec.max or 0, 1)


@dataclass(frozen=True)
class Plan:
    declaration: Declaration
    # In name order.
    pools: tuple[PlannedPool, ...]
    # The user's values files and `flyte.values`, merged. The release takes these, then the secrets, then the overlay.
    user_values: Json
    # The final value of each key that the fleet owns, as plain data: MASK stands for an Output or a secret.
    overlay: Json
    # The same keys for the release and the `helm_values` output. A leaf may be a Deferred, which resolves to its
    # `value`, or a DeferredText, which resolves to its `parts` joined: `pulumi.Output.concat(*as_input(parts))`.
    release_overlay: Json
    # The ServiceAccounts of Flyte 2's tasks, where `flyte.task_identity` is set. An annotation may be a Deferred.
    # Each is applied as a patch after the namespace and before the release, and is never deleted: it may be the
    # user's own. Flyte 1 has none here, since its server makes them from the overlay's templates.
    task_accounts: tuple[Json, ...]
    # The device plugins of GPUs and of fabrics: DaemonSets, and their ConfigMaps.
    device_plugin: tuple[Json, ...]
    # By pool, the objects that its provisioner needs, in the order in which to apply them. A value may be a Deferred.
    pool_manifests: Mapping[str, tuple[Json, ...]]
    # The PodTemplates, then the routing policy and its binding.
    task_manifests: tuple[Json, ...]
    # The binding and then the policy for `fail_fast` and `projects`, or nothing. An update applies the binding before
    # the manifests above, and the policy after the release.
    refusal_policy: tuple[Json, ...]
    daemonset_tolerations: tuple[Json, ...]
    installation: Installation
    # With a foundation: the Helm values that hold its database's password, and the accounts that get its identities.
    database_password: Json
    flyte_accounts: FlyteAccounts | None

    @property
    def created_pools(self) -> tuple[PlannedPool, ...]:
        """Return the pools for which Pulumi creates a managed node group."""
        return tuple(pool for pool in self.pools if pool.is_node_group)

    @property
    def karpenter_pools(self) -> tuple[PlannedPool, ...]:
        return tuple(pool for pool in self.pools if pool.uses_karpenter)

    @property
    def traits(self) -> dict[str, PoolTraits]:
        return {pool.name: pool.traits for pool in self.pools}

    @property
    def default_accelerator(self) -> str | None:
        return self.declaration.default_accelerator

    @property
    def manifests(self) -> tuple[Json, ...]:
        """Return every object outside the release, as plain data. MASK stands for an Output or a secret."""
        return (*self.installation.manifests, *map(mask_deferred, self.task_accounts))

    @property
    def deferred_manifests(self) -> list[Json]:
        """Return the same objects as `manifests`, with each Deferred left in."""
        unmasked = {_identity(one): one for manifests in self.pool_manifests.values() for one in manifests}
        return [*(unmasked.get(_identity(one), one) for one in self.installation.manifests), *self.task_accounts]


def _identity(manifest: Json) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]
