"""What a fleet creates, and in which order: the claim on the cluster, pools, device plugin, manifests, release."""

from __future__ import annotations

import pulumi

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import raise_faults
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.claim import ClusterClaim
from flyte_fleet.resources.cloud import load_cloud
from flyte_fleet.resources.kubernetes import (
    DevicePlugin,
    apply_manifests,
    cluster_provider,
    ensure_accounts,
    ensure_namespace,
    needs_cloud_record,
)
from flyte_fleet.resources.node_pools import NodePools
from flyte_fleet.resources.release import FlyteRelease, chart_faults
from flyte_fleet.resources.state import StackState


class Deployment:
    def __init__(self, plan: Plan, unsure_values: Json) -> None:
        """Registers nothing. Raises FleetError for the faults that matter only when something is deployed."""
        self._plan = plan
        self._unsure_values = unsure_values
        self._has_release = plan.declaration.spec.deploy == "all"
        self._cloud = load_cloud(plan) if plan.created_pools or needs_cloud_record(plan.declaration) else None
        faults = list(self._cloud.override_faults()) if self._cloud else []
        raise_faults([*faults, *chart_faults(plan.declaration)] if self._has_release else faults)

    def register(
        self, name: str, fleet: pulumi.Resource, opts: pulumi.ResourceOptions
    ) -> dict[str, pulumi.CustomResource]:
        """Register everything, and return the pools."""
        plan, cloud, child = self._plan, self._cloud, pulumi.ResourceOptions(parent=fleet)
        if cloud:
            cloud.parent = fleet
        state = StackState()
        state.follow_rename(name, opts.aliases or ())
        lookup = pulumi.InvokeOutputOptions(parent=fleet, depends_on=opts.depends_on)
        provider = cluster_provider(name, plan.declaration, cloud, lookup)

        def after(*resources: pulumi.Input[pulumi.Resource]) -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(parent=fleet, provider=provider, depends_on=list(resources))

        claim = ClusterClaim(name, plan.declaration, cloud, state)
        ready = [claim.register(after())]
        pools: dict[str, pulumi.CustomResource] = {}
        components: list[pulumi.Resource] = []
        if cloud and plan.created_pools:
            node_pools = NodePools(name, cloud, state, ready[0], claim.is_overdue, child)
            pools, components = node_pools.pools, [node_pools]
            ready += node_pools.checked
        # Manifests wait for the pools through the namespace: an edge from each to each would slow every preview.
        namespace = ensure_namespace(name, plan.declaration.spec.flyte.namespace, after(*ready))
        plugin = [DevicePlugin(name, plan, after(*ready), child)] if plan.device_plugin else []
        accounts = ensure_accounts(name, plan.task_accounts, after(namespace))
        manifests = apply_manifests(name, plan.task_manifests, after(namespace, *plugin))
        if self._has_release:
            last = after(namespace, *components, *plugin, *accounts, *manifests)
            FlyteRelease(name, plan, self._unsure_values, state, last, child)
        return pools
