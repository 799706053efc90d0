"""Creates a fleet's resources in order: the claim on the cluster, pools, plugin, manifests, release and refusals."""

from __future__ import annotations

import pulumi

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import raise_faults
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.claim import ClusterClaim
from flyte_fleet.resources.cloud_foundation import FoundationResources
from flyte_fleet.resources.cluster import needs_cloud_kubeconfig, provider_args
from flyte_fleet.resources.karpenter_pools import KarpenterPools
from flyte_fleet.resources.kubernetes import (
    DevicePlugin,
    apply_manifests,
    ensure_accounts,
    ensure_namespace,
)
from flyte_fleet.resources.node_pools import NodePools
from flyte_fleet.resources.packages import load_cloud
from flyte_fleet.resources.release import FlyteRelease, chart_faults
from flyte_fleet.resources.state import StackState


class Deployment:
    def __init__(self, plan: Plan, unsure_values: Json) -> None:
        """Raise FleetError for the faults that matter only in a deployment. Nothing is registered yet."""
        self._plan = plan
        self._unsure_values = unsure_values
        self._has_release = plan.declaration.spec.deploy == "all"
        rules = plan.declaration.platform.karpenter
        in_cloud = plan.created_pools or any(
            rules and rules.needs_cloud(pool.hardware) for pool in plan.karpenter_pools
        )
        self._cloud = load_cloud(plan) if in_cloud or needs_cloud_kubeconfig(plan.declaration) else None
        faults = list(self._cloud.override_faults()) if self._cloud else []
        raise_faults([*faults, *chart_faults(plan.declaration)] if self._has_release else faults)

    def register(
        self, name: str, fleet: pulumi.Resource, opts: pulumi.ResourceOptions, foundation: FoundationResources
    ) -> dict[str, pulumi.CustomResource]:
        """Register everything, and return the pools."""
        plan, cloud, child = self._plan, self._cloud, pulumi.ResourceOptions(parent=fleet)
        if cloud:
            cloud.parent = fleet
        state = StackState()
        state.follow_rename(name, opts.aliases or ())
        if cloud:
            cloud.check_pools(name, state)
        lookup = pulumi.InvokeOutputOptions(parent=fleet, depends_on=opts.depends_on)
        cluster_claim = ClusterClaim(name, plan.declaration, cloud, state)
        provider = cluster_claim.provider(provider_args(plan.declaration, cloud, lookup), fleet)

        def after(*resources: pulumi.Input[pulumi.Resource]) -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(
                parent=fleet,
                provider=provider,
                depends_on=list(resources),
                deleted_with=foundation.deleted_with_cluster,
            )

        claim = cluster_claim.register(after())
        ready = [claim]
        pools: dict[str, pulumi.CustomResource] = {}
        components: list[pulumi.Resource] = []
        if cloud and plan.created_pools:
            node_pools = NodePools(name, cloud, state, claim, child)
            pools, components = node_pools.pools, [node_pools]
            ready += [*pools.values(), node_pools.checked]
        if plan.karpenter_pools:
            karpenter = KarpenterPools(name, plan, cloud, provider, claim, foundation.karpenter, child)
            pools = dict(sorted((pools | karpenter.pools).items()))
            ready += [*karpenter.pools.values(), karpenter.checked]
        # The manifests wait for the pools through the namespace. Direct dependencies would slow every preview.
        namespace = ensure_namespace(name, plan.declaration.spec.flyte.namespace, after(*ready))
        plugin = [DevicePlugin(name, plan, after(*ready), child)] if plan.device_plugin else []
        accounts = ensure_accounts(name, plan.task_accounts, after(namespace))
        # From the binding's update until the new policy exists, no task is refused. All that shapes pods changes then.
        binding = apply_manifests(name, plan.refusal_policy[:1], after(namespace))
        manifests = apply_manifests(name, plan.task_manifests, after(namespace, *plugin, *binding))
        release = []
        if self._has_release:
            last = after(namespace, *components, *plugin, *accounts, *manifests)
            release.append(FlyteRelease(name, plan, self._unsure_values, state, last, child))
        apply_manifests(name, plan.refusal_policy[1:], after(*manifests, *release))
        return pools
