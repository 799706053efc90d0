"""What the planner hands to the proof and to the resources."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.taints import Taint
from flyte_fleet.placement.installation import Installation, PoolTraits
from flyte_fleet.spec.declaration import Declaration
from flyte_fleet.spec.fields import Deferred, mask_deferred
from flyte_fleet.spec.model import PoolSpec


@dataclass(frozen=True)
class PlannedPool:
    name: str
    spec: PoolSpec
    hardware: Hardware
    traits: PoolTraits
    # The pool's own, or else the cluster's.
    subnets: tuple[str | Deferred, ...] | Deferred | None
    node_identity: str | Deferred | None
    # What the pool declares to its cloud. The cloud adds its own.
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    # On EKS these go on the Auto Scaling group, and on AKS on the pool.
    autoscaler_tags: Mapping[str, str]
    # The node selector of the pool's PodTemplate.
    selector: Mapping[str, str]
    # As the cloud would register them: one for each zone and machine type.
    nodes: tuple[Node, ...]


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
    # NVIDIA's DaemonSets and their ConfigMaps.
    device_plugin: tuple[Json, ...]
    # The PodTemplates, then the routing policy and its binding.
    task_manifests: tuple[Json, ...]
    daemonset_tolerations: tuple[Json, ...]
    installation: Installation

    @property
    def created_pools(self) -> tuple[PlannedPool, ...]:
        """The pools that the fleet asks its cloud for."""
        is_autopilot = self.declaration.platform.kind == "gke-autopilot"
        return () if is_autopilot else tuple(pool for pool in self.pools if not pool.traits.read_only)

    @property
    def manifests(self) -> tuple[Json, ...]:
        """Every object beside the release, as plain data: MASK stands for an Output or a secret."""
        return (*self.installation.manifests, *map(mask_deferred, self.task_accounts))
