"""Keeps a second fleet off a cluster. Two fleets would share labels and taints, and run each other's tasks."""

from __future__ import annotations

from typing import Any

import pulumi

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.keys import DOMAIN
from flyte_fleet.resources.cloud import CloudResources
from flyte_fleet.resources.cluster import cluster_digest
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.pool_history import PoolHistory
from flyte_fleet.resources.reporting import warn
from flyte_fleet.resources.state import StackState, stack_name
from flyte_fleet.spec.declaration import Declaration

# Every cluster has this namespace, and even a fully managed one lets its users annotate it.
_NAMESPACE = "default"
_ANNOTATION = f"{DOMAIN}/claimed-by"
_PATCH = "kubernetes:core/v1:NamespacePatch"


class ClusterClaim:
    """An annotation on the cluster that names the stack whose fleet runs there.

    A stack holds the claim if its state has the annotation's resource, so a renamed stack still holds it.
    """

    def __init__(self, name: str, declaration: Declaration, cloud: CloudResources | None, state: StackState) -> None:
        self._name = name
        # The fleet's name is part of it, because one program may have two fleets.
        self._claimant = f"{stack_name()}::{name}"
        self._declaration = declaration
        self._cloud = cloud
        self._state = state
        self._history = PoolHistory(name, state)
        self._held = state.outputs(_PATCH, f"{name}/claim")

    def register(self, opts: pulumi.ResourceOptions) -> pulumi.Input[pulumi.Resource]:
        """Return the resource that the rest of the fleet waits for. It fails if another fleet has the cluster."""
        # An empty patch changes nothing and returns the live namespace, so a refused fleet leaves no trace.
        check = self._patch("claim-check", {}, opts)
        opts = opts.merge(pulumi.ResourceOptions(depends_on=[check]))

        def claim() -> pulumi.Resource:
            return self._patch("claim", {"annotations": {_ANNOTATION: self._claimant}}, opts)

        # A preview sees the namespace only after an update has made the check, and never on a new cluster.
        has_checked = self._state.outputs(_PATCH, f"{self._name}/claim-check") is not None
        if pulumi.runtime.is_dry_run() and (self._held is not None or not has_checked):
            return claim()

        def decide(metadata: Json, cluster: str) -> pulumi.Input[pulumi.Resource]:
            # The namespace's uid tells the cluster that was claimed from one that the stack names now.
            if self._held is not None and dig(self._held, "metadata", "uid") == dig(metadata, "uid"):
                return claim()
            holder = dig(metadata, "annotations", _ANNOTATION)
            is_returning = self._history.knows(cluster)
            # A stack that goes back after an unfinished move finds its own claim.
            if self._held is not None and is_returning and holder == self._claimant:
                return claim()
            is_moving = self._held is not None or not (self._history.is_empty or is_returning)
            # The pools and Flyte's namespace have this prefix, and they are the first things that a fleet creates.
            is_running_here = bool(self._state.named(f"{self._name}-")) and not is_moving
            # If the engine does not show the state, only the stack's name can show that the claim is its own.
            if holder and (self._state.is_known or holder != self._claimant):
                cause = f"the stack {holder.partition('::')[0]} has a fleet on this cluster"
                self._report(cause, "destroy that stack", is_running_here)
                return check
            if self._cloud is None:
                return claim()
            own = self._cloud.names_in(self._state, self._name).values() if is_running_here or is_returning else ()

            def check_pools(live: list[str] | None) -> pulumi.Resource:
                if others := sorted(set(live or ()) - set(own)):
                    cause = f"this cluster has pools of another fleet: {listed(others)}"
                    self._report(
                        cause, "destroy their stack, or list each under `pools` with `existing`", is_running_here
                    )
                return claim()

            # A fleet that flyte-fleet 0.1.0 deployed has no claim, so only its pools show that it is there.
            return self._cloud.fleet_pools().apply(check_pools)

        metadata: Any = pulumi.get(check, "metadata")
        return pulumi.Output.all(metadata, cluster_digest(self._declaration)).apply(lambda known: decide(*known))

    def _patch(self, title: str, metadata: Json, opts: pulumi.ResourceOptions) -> pulumi.CustomResource:
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": _NAMESPACE, **metadata}}
        return pulumi.CustomResource(_PATCH, f"{self._name}/{title}", manifest, opts)

    def _report(self, cause: str, remedy: str, is_running_here: bool) -> None:
        """Refuse a fleet that is new to the cluster, and warn one that runs there already."""
        where = self._declaration.source.where("cluster", "name")
        message = f"{cause}. Two fleets would run each other's tasks"
        fix = f"Put all the pools in one stack, or use another cluster. To give this stack the cluster, {remedy}."
        if is_running_here or not self._state.is_known:
            warn(finding("cluster-shared", message, fix, where), self._declaration)
        else:
            raise FleetRunError([finding("cluster-taken", f"{message}, so no pool was created", fix, where)])
