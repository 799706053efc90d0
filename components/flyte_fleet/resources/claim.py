"""One fleet for each cluster. Two would share labels and taints, and take each other's tasks."""

from __future__ import annotations

from typing import Any

import pulumi

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.keys import DOMAIN
from flyte_fleet.resources.cloud import CloudResources
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.reporting import warn
from flyte_fleet.resources.state import StackState, stack_name
from flyte_fleet.spec.declaration import Declaration

# Every cluster has this namespace, and Autopilot lets its users annotate it.
_NAMESPACE = "default"
_ANNOTATION = f"{DOMAIN}/claimed-by"
_PATCH = "kubernetes:core/v1:NamespacePatch"


class ClusterClaim:
    """An annotation that names the stack. The state says who holds it, so a renamed stack keeps it."""

    def __init__(self, name: str, declaration: Declaration, cloud: CloudResources | None, state: StackState) -> None:
        self._name = name
        # One program may hold two fleets.
        self._claimant = f"{stack_name()}::{name}"
        self._declaration = declaration
        self._cloud = cloud
        self._state = state
        # The pools and the namespace are named so, and nothing is made before them.
        self._is_deployed = bool(state.named(f"{name}-"))
        self._has_looked = state.outputs(_PATCH, f"{name}/claim-check") is not None
        # This is the first update of a fleet that was deployed before there were claims.
        self.is_overdue = self._is_deployed and not self._has_looked

    def register(self, opts: pulumi.ResourceOptions) -> pulumi.Input[pulumi.Resource]:
        """Return what the rest of the fleet waits for. It fails if another fleet has the cluster."""
        # An empty patch returns the live object. So a refused fleet leaves no claim behind.
        check = self._patch("claim-check", {}, opts)
        opts = opts.merge(pulumi.ResourceOptions(depends_on=[check]))

        def claim() -> pulumi.Resource:
            return self._patch("claim", {"annotations": {_ANNOTATION: self._claimant}}, opts)

        is_held = self._state.outputs(_PATCH, f"{self._name}/claim") is not None
        # A preview cannot see the cluster before the check has been made once.
        if is_held or (pulumi.runtime.is_dry_run() and not self._has_looked):
            return claim()

        def decide(metadata: Json, labelled: list[str] | None) -> pulumi.Resource:
            holder = dig(metadata, "annotations", _ANNOTATION)
            # Where the engine does not show the state, the stack's name is all there is to go by.
            if holder and (self._state.is_known or holder != self._claimant):
                self._object(f"the stack {holder.partition('::')[0]} has a fleet on this cluster", "Destroy that stack")
                return check
            if self._cloud and (others := sorted(set(labelled or ()) - self._own_pools(self._cloud))):
                cause = f"this cluster has pools of another fleet: {listed(others)}"
                self._object(cause, "Destroy their stack, or list each under `pools` with `existing`")
            return claim()

        # A fleet that has not been updated since claims began shows only by its pools.
        labelled = self._cloud.fleet_pools() if self._cloud else None
        metadata: Any = pulumi.get(check, "metadata")
        return pulumi.Output.all(metadata, labelled).apply(lambda known: decide(*known))

    def _patch(self, title: str, more: Json, opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE, **more}}
        return pulumi.CustomResource(_PATCH, f"{self._name}/{title}", manifest, opts)

    def _own_pools(self, cloud: CloudResources) -> set[str]:
        return set(cloud.names_in(self._state, self._name).values())

    def _object(self, cause: str, remedy: str) -> None:
        """Refuse a fleet's first deployment, and warn a fleet that is running already."""
        where = self._declaration.source.where("cluster", "name")
        message = f"{cause}. Two fleets would take each other's tasks"
        fix = f"Put all the pools in one stack, or use another cluster. {remedy}, to give this stack the cluster."
        if self._is_deployed or not self._state.is_known:
            warn(finding("cluster-shared", message, fix, where), self._declaration)
        else:
            raise FleetRunError([finding("cluster-taken", f"{message}, so no pool was made", fix, where)])
