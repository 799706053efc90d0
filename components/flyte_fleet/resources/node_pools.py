"""The cloud's node pools. Every update checks each one before it changes Flyte or deletes anything."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

import pulumi

from flyte_fleet.findings import Finding
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.cloud import CloudResources, PoolProblem
from flyte_fleet.resources.cluster import cluster_digest
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.pool_findings import PoolFindings
from flyte_fleet.resources.pool_history import NODE_POOLS, POOL_RECORD, ClusterPools, PoolHistory
from flyte_fleet.resources.reporting import fail_update, warn
from flyte_fleet.resources.state import StackState, save_outputs


@dataclass(frozen=True)
class _Start:
    """What is known before any pool is created."""

    # Each pool's name in the cloud, by its name in the stack.
    names: dict[str, str]
    pools: ClusterPools


class NodePools(pulumi.ComponentResource):
    """Creates the pools, asks the cloud how each one is doing, and fails the update if one has not started.

    The steps are asyncio tasks, since an `apply` is skipped for a failed resource and adds dependencies of its own.
    """

    pools: dict[str, pulumi.CustomResource]
    # This resolves once every pool has passed its check, and raises if one has not.
    checked: pulumi.Input[pulumi.Resource]

    def __init__(
        self,
        name: str,
        cloud: CloudResources,
        state: StackState,
        claim: pulumi.Input[pulumi.Resource],
        opts: pulumi.ResourceOptions,
    ) -> None:
        super().__init__(NODE_POOLS, name, None, opts)
        self._cloud = cloud
        self._history = PoolHistory(name, state)
        self._in_state = cloud.names_in(state, name)
        self._claim = pulumi.Output.from_input(claim)
        self._start = asyncio.ensure_future(self._begin())
        self._problems: dict[str, pulumi.Output[PoolProblem | None]] = {}
        self._errors: dict[str, asyncio.Future[Finding | None]] = {}
        self.pools = {}

        planned = sorted(cloud.plan.created_pools, key=lambda pool: len(cloud.prerequisites(pool)))
        for pool in planned:
            earlier = [other.name for other in cloud.prerequisites(pool)]
            turn = asyncio.ensure_future(self._wait_for_turn(pool, list(self.pools)))
            ready = self._after(turn, *(self._errors[other] for other in earlier))
            after = [claim, *(self.pools[other] for other in earlier), ready]
            resource = self.pools[pool.name] = cloud.create_pool(f"{name}-{pool.name}", pool, self, after, state)
            record = pulumi.ComponentResource(
                POOL_RECORD, f"{name}/{pool.name}", None, pulumi.ResourceOptions(parent=self)
            )
            self._problems[pool.name] = cloud.problem(pool, resource)
            self._errors[pool.name] = asyncio.ensure_future(self._check(pool, record))
        self.pools = dict(sorted(self.pools.items()))

        self._all_passed = asyncio.ensure_future(self._fail_on_errors())
        self.checked = self._after(self._all_passed)
        for pool in planned:
            passed = self._after(asyncio.ensure_future(self._passed(pool)))
            opts = pulumi.ResourceOptions(parent=self, depends_on=[self.pools[pool.name], passed])
            cloud.finish_pool(f"{name}-{pool.name}", pool, self.pools[pool.name], opts)

    def _after(self, *steps: asyncio.Future[Any]) -> pulumi.Output[pulumi.Resource]:
        """Return an entry for `depends_on` that waits for the steps. It adds no dependency but the claim."""
        return pulumi.Output.all(*steps).apply(lambda _: self._claim)

    async def _begin(self) -> _Start | None:
        """Save which pools this update is about to create. Return None if a preview does not know their names yet."""
        cloud, history, planned = self._cloud, self._history, self._cloud.plan.created_pools
        known = await pulumi.Output.all(cluster_digest(cloud.plan.declaration), *map(cloud.name_of, planned)).future()
        # A fleet that is refused the cluster must leave no history there.
        is_claimed = await self._claim.is_known()
        if known is None or not (is_claimed or pulumi.runtime.is_dry_run()):
            return None
        cluster: str = known[0]
        names = {pool.name: str(name) for pool, name in zip(planned, known[1:], strict=True)}

        renamed = [pool for pool, name in names.items() if self._in_state.get(pool) != name]
        is_deployed = bool(self._in_state) or not history.is_empty
        is_routine_preview = (
            pulumi.runtime.is_dry_run() and not renamed and history.have_started(cluster, names.values())
        )
        live = await cloud.fleet_pools().future() if is_deployed and not is_routine_preview else None
        # Pulumi cannot go back to a pool that waits to be deleted. It would create it again, under a name in use.
        if taken := [pool for pool in renamed if names[pool] in (live or ())]:
            raise FleetRunError(PoolFindings(cloud, pool, names[pool]).name_taken() for pool in taken)

        pools = history.begin_update(cluster, names.values(), self._in_state.values(), live)
        await save_outputs(self, history.outputs(pools))
        return _Start(names, pools)

    async def _wait_for_turn(self, pool: PlannedPool, earlier: list[str]) -> None:
        """Create pools one at a time if the provider has no status.

        Otherwise one pool's failure would leave the others unrecorded, and the retry could not tell which had failed.
        """
        start = await self._start
        if start is None or self._cloud.reports_status or start.names[pool.name] not in start.pools.new:
            return
        await asyncio.gather(*(self._errors[other] for other in earlier))

    async def _check(self, pool: PlannedPool, record: pulumi.Resource) -> Finding | None:
        """Return the error that the pool stops the update with. If there is none, record that it has started."""
        start = await self._start
        if start is None:
            # Outside a preview, the claim has failed and Pulumi has skipped every pool.
            is_harmless = pulumi.runtime.is_dry_run()
            return None if is_harmless else PoolFindings(self._cloud, pool.name, "not yet named").not_applied()
        name, pools = start.names[pool.name], start.pools
        findings = PoolFindings(self._cloud, pool.name, name)
        if not await self._problems[pool.name].is_known():
            # With --continue-on-error, Pulumi goes on to delete the old pool unless the program fails too.
            return None if pulumi.runtime.is_dry_run() else findings.not_applied()

        if await self._is_only_in_state(name, pools):
            return findings.missing()

        problem = await self._problems[pool.name].future()
        if problem is None:
            if not self._cloud.reports_status and pools.is_in_doubt(name):
                return findings.unconfirmed(pools)
        elif problem.means_failure(has_started=pools.has_started(name), is_new=name in pools.new):
            return findings.failed(problem.report)
        elif problem.kind != "unknown":
            warn(findings.unhealthy(problem.report), self._cloud.plan.declaration)
        await save_outputs(record, pools.record(name))
        return None

    async def _is_only_in_state(self, name: str, pools: ClusterPools) -> bool:
        """Return whether the pool was deleted in the cloud, and Pulumi has not noticed for lack of a refresh."""
        if pulumi.runtime.is_dry_run() or name not in pools.new or name not in self._in_state.values():
            return False
        live = await self._cloud.fleet_pools().future()
        return live is not None and name not in live

    async def _fail_on_errors(self) -> None:
        """Fail the update only after every check has ended, so that each healthy pool is recorded first."""
        errors = await asyncio.gather(*self._errors.values())
        if found := [error for error in errors if error]:
            fail_update(*found)

    async def _passed(self, pool: PlannedPool) -> None:
        if await self._errors[pool.name]:
            await self._all_passed
