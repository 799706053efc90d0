"""Karpenter's NodePools and node classes. Every update checks each one before it changes Flyte or deletes anything."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress

import pulumi

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Finding
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.resources.cloud import CloudResources
from flyte_fleet.resources.deferred import as_input
from flyte_fleet.resources.karpenter_status import missing_crds, not_applied, readiness_error
from flyte_fleet.resources.kubernetes import type_token
from flyte_fleet.resources.reporting import fail_update

_AWAIT_READY = {"pulumi.com/waitFor": "condition=Ready"}
# A NodePool is deleted only after its nodes, and a node only after its tasks. After a timeout that goes on by itself.
_TIMEOUTS = pulumi.CustomTimeouts(create="5m", update="5m", delete="30m")


class KarpenterPools(pulumi.ComponentResource):
    """Applies each pool's node class and then its NodePool, and fails the update if one is not ready.

    The provider waits only for an object that it changes, and a refresh makes Pulumi forget that the wait failed. So
    each object's status is read as well.
    """

    # Each pool's NodePool.
    pools: dict[str, pulumi.CustomResource]
    # This resolves once every pool has passed its check, and raises if one has not.
    checked: pulumi.Input[pulumi.Resource]

    def __init__(
        self,
        name: str,
        plan: Plan,
        cloud: CloudResources | None,
        provider: pulumi.ProviderResource,
        claim: pulumi.Input[pulumi.Resource],
        karpenter: Sequence[pulumi.Resource],
        opts: pulumi.ResourceOptions,
    ) -> None:
        """`karpenter` has the resources that a foundation runs Karpenter with, which outlive every pool."""
        super().__init__("flyte-fleet:index:KarpenterPools", name, None, opts)
        self._plan, self._kubernetes = plan, provider
        self._claim = pulumi.Output.from_input(claim)
        start = [claim, *karpenter, self._after(asyncio.ensure_future(self._require_crds()))]
        self.pools, checks = {}, []
        for pool in plan.karpenter_pools:
            after = list(start)
            if cloud and pool.hardware.fabric:
                own = pulumi.ResourceOptions(parent=self, depends_on=start)
                after += cloud.create_fabric(f"{name}-{pool.name}", pool, own)
            objects = []
            for manifest in plan.pool_manifests[pool.name]:
                resource = self._apply(f"{name}/{pool.name}", pool, manifest, after)
                objects.append((manifest, resource))
                after = [*after, resource]
            self.pools[pool.name] = resource
            checks.append(self._check(pool, objects))
        self.checked = self._after(asyncio.ensure_future(_fail_on_errors(asyncio.gather(*checks))))
        self.register_outputs({})

    def _apply(
        self, title: str, pool: PlannedPool, manifest: Json, after: Sequence[pulumi.Input[pulumi.Resource]]
    ) -> pulumi.CustomResource:
        metadata = manifest["metadata"] | {"annotations": manifest["metadata"].get("annotations", {}) | _AWAIT_READY}
        # It has no `deleted_with`: a cluster's deletion would leave Karpenter's machines running.
        opts = pulumi.ResourceOptions(
            parent=self,
            provider=self._kubernetes,
            depends_on=list(after),
            protect=pool.spec.protect or None,
            custom_timeouts=_TIMEOUTS,
        )
        # Naming `status` makes it an output.
        inputs = as_input(manifest) | {"metadata": metadata, "status": None}
        return pulumi.CustomResource(type_token(manifest["apiVersion"], manifest["kind"]), title, inputs, opts)

    def _after(self, step: asyncio.Future[None]) -> pulumi.Output[pulumi.Resource]:
        """Return an entry for `depends_on` that waits for the step. It adds no dependency but the claim."""
        return pulumi.Output.all(step).apply(lambda _: self._claim)

    async def _require_crds(self) -> None:
        """Stop the update if the cluster does not serve Karpenter's kinds. A foundation installs them itself."""
        if self._plan.declaration.foundation or (claim := await self._claim.future()) is None:
            return
        await claim.urn.future()
        manifests = self._plan.pool_manifests[self._plan.karpenter_pools[0].name]
        if missing := await _unserved_kinds(manifests, self._kubernetes):
            fail_update(missing_crds(missing, self._plan.declaration))

    async def _check(self, pool: PlannedPool, objects: Sequence[tuple[Json, pulumi.CustomResource]]) -> Finding | None:
        """Return the error that the pool stops the update with, if there is one."""
        for manifest, resource in objects:
            live = pulumi.Output.all(metadata=pulumi.get(resource, "metadata"), status=pulumi.get(resource, "status"))
            if not await live.is_known():
                # With --continue-on-error, Pulumi goes on to delete an old pool unless the program fails too.
                return None if pulumi.runtime.is_dry_run() else not_applied(manifest, pool, self._plan.declaration)
            if error := readiness_error(manifest | (await live.future() or {}), pool, self._plan.declaration):
                return error
        return None


async def _fail_on_errors(checks: asyncio.Future[list[Finding | None]]) -> None:
    if errors := [error for error in await checks if error]:
        fail_update(*errors)


async def _unserved_kinds(manifests: Sequence[Json], provider: pulumi.ProviderResource) -> list[str]:
    """Return which of these cluster-scoped kinds the cluster does not know, or none if the provider does not say.

    Reading a missing CRD would end the update with the engine's own error. This function of the provider changes
    nothing and never fails: it gives a namespace to each object, unless the cluster knows that its kind has none.
    """
    bare = [{"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": {"name": "any"}} for each in manifests]
    arguments = {"text": "\n".join(map(json.dumps, bare)), "defaultNamespace": "default"}
    # A provider's error has no type of its own.
    with suppress(Exception):
        opts = pulumi.InvokeOptions(provider=provider)
        decoded = await pulumi.runtime.invoke_async("kubernetes:yaml:decode", arguments, opts)
        return [each["kind"] for each in dig(decoded, "result") or () if dig(each, "metadata", "namespace")]
    return []
