"""The base class of each cloud's resources."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import pulumi

from flyte_fleet.findings import Finding
from flyte_fleet.keys import POOL
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.plan.pool_names import cloud_name, naming_fields
from flyte_fleet.resources.deferred import as_input, when_known
from flyte_fleet.resources.overrides import override_faults, with_overrides
from flyte_fleet.resources.state import StackState

Args = TypeVar("Args")
Dependencies = Sequence[pulumi.Input[pulumi.Resource]]

# Kubernetes' taint effects, as the APIs that use enums spell them.
TAINT_EFFECTS = {"NoSchedule": "NO_SCHEDULE", "PreferNoSchedule": "PREFER_NO_SCHEDULE", "NoExecute": "NO_EXECUTE"}


@dataclass(frozen=True)
class PoolProblem:
    """What the cloud reports about a pool that is not healthy."""

    # `failed`: its creation failed. `degraded`: it was created, and has a fault now.
    # `unready`: it is one of those two, and the cloud does not say which. `unknown`: the cloud could not be asked.
    kind: Literal["failed", "degraded", "unready", "unknown"]
    report: str

    def means_failure(self, *, has_started: bool, is_new: bool) -> bool:
        """Return whether the pool's creation may have failed. `is_new` says that this update created it."""
        if self.kind == "unknown":
            # The provider has just reported the new pool as created, and nothing contradicts it.
            return not (has_started or is_new)
        return self.kind == "failed" or (self.kind == "unready" and not has_started)


class CloudResources:
    """Creates and inspects the pools of one cloud."""

    # The Pulumi type of a pool, and the SDK's class for its arguments.
    pool_type: ClassVar[str]
    pool_args: ClassVar[type]
    # The output that holds a pool's name, as the state spells it.
    name_output: ClassVar[str]
    # This is false if the provider does not pass on the cloud's status of a pool.
    reports_status: ClassVar[bool] = True

    def __init__(self, plan: Plan, name_argument: str) -> None:
        self.plan = plan
        self._name_argument = name_argument
        # Look-ups use this resource's providers. It is set once the fleet is registered.
        self.parent: pulumi.Resource | None = None
        self.cluster = plan.declaration.spec.cluster
        name = plan.declaration.supplies("cluster_name") if plan.declaration.foundation else self.cluster.name
        self.cluster_name: pulumi.Input[str] = as_input(name)

    def check_pools(self, prefix: str, state: StackState) -> None:
        """Warn, or stop the update, over what the cloud says of the capacity that pools of any provisioner name."""

    def create_pool(
        self, title: str, pool: PlannedPool, parent: pulumi.Resource, after: Dependencies, state: StackState
    ) -> pulumi.CustomResource:
        """Register the pool under the Pulumi name `title`, and return its resource."""
        raise NotImplementedError

    def prerequisites(self, pool: PlannedPool) -> Sequence[PlannedPool]:
        """Return the pools that have to exist before this one is created."""
        return ()

    def finish_pool(self, title: str, pool: PlannedPool, resource: Any, opts: pulumi.ResourceOptions) -> None:
        """Register the pool's other resources that have to wait until it has started."""

    def create_fabric(self, title: str, pool: PlannedPool, opts: pulumi.ResourceOptions) -> Sequence[pulumi.Resource]:
        """Register and return the cloud's resources that the node class of a Karpenter pool with `fabric` selects."""
        return ()

    def problem(self, pool: PlannedPool, resource: Any) -> pulumi.Output[PoolProblem | None]:
        """Return what is wrong with the pool, or None."""
        raise NotImplementedError

    def inspect_command(self, name: str) -> str:
        """Return the command that shows a pool's status. It leaves out the cluster's name, which may be secret."""
        raise NotImplementedError

    def pool_labels(self, cluster: str, resource_group: str | None) -> dict[str, Mapping[str, str] | None]:
        """Look up the node labels of each pool in the cluster, by the pool's name there."""
        raise NotImplementedError

    def fleet_pools(self) -> pulumi.Output[list[str] | None]:
        """Look up the names of the cluster's pools that any fleet created. Return None if the look-up fails."""
        existing = {pool.spec.existing for pool in self.plan.pools}

        def look_up(place: list[Any]) -> list[str] | None:
            # A provider's error has no type of its own.
            with suppress(Exception):
                pools = self.pool_labels(*place)
                return [name for name, labels in pools.items() if POOL in (labels or ()) and name not in existing]
            return None

        place = pulumi.Output.all(self.cluster_name, as_input(self.cluster.resource_group))
        return pulumi.Output.unsecret(place.apply(look_up))

    def names_in(self, state: StackState, prefix: str) -> dict[str, str]:
        """Return the name in the cloud of each pool in the state, by its name in the stack."""
        # After a failed creation, the state may hold only the pool's arguments.
        return {
            pool: outputs.get(self.name_output) or outputs.get(self._name_argument, "")
            for pool, outputs in state.named(f"{prefix}-", self.pool_type).items()
        }

    def kubeconfig(self, opts: pulumi.InvokeOutputOptions) -> pulumi.Output[str]:
        """Build a kubeconfig from what the cloud knows about the cluster."""
        raise NotImplementedError

    def override_faults(self) -> Iterator[Finding]:
        for pool in self.plan.created_pools:
            at = ("pools", pool.name, "overrides")
            yield from override_faults(self.pool_args, pool.spec.overrides, self.plan.declaration.source, at)

    def overridden(self, args: Args, pool: PlannedPool) -> Args:
        at = ("pools", pool.name, "overrides")
        return with_overrides(args, pool.spec.overrides, self.plan.declaration.source, at)

    def name_of(self, pool: PlannedPool) -> str | pulumi.Output[str]:
        """Return the pool's name in the cloud."""
        declaration = self.plan.declaration
        name = when_known(
            naming_fields(declaration, pool), lambda fields: cloud_name(declaration.platform.kind, pool.name, fields)
        )
        # The name cannot be kept secret: it is in every node's labels and in the pool's id.
        return name if isinstance(name, str) else pulumi.Output.unsecret(name)

    def pool_options(
        self, pool: PlannedPool, parent: pulumi.Resource, ignore: Sequence[str], after: Dependencies
    ) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            parent=parent,
            depends_on=list(after),
            protect=pool.spec.protect or None,
            ignore_changes=list(ignore),
            replace_on_changes=[self._name_argument],
            # By default, a provider deletes the old pool first whenever the program chooses the name.
            delete_before_replace=False,
        )


def subnet_list(subnets: Any) -> list[str]:
    """Return the subnets as a sorted list. A secret or an Output may resolve to one subnet or to several."""
    return [subnets] if isinstance(subnets, str) else sorted(set(subnets))
