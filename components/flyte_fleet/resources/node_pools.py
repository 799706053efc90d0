"""The cloud's node pools, each checked before anything relies on it or is deleted for it."""

from __future__ import annotations

from functools import cached_property

import pulumi

from flyte_fleet.documents.document import dig
from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.plan.planned import PlannedPool
from flyte_fleet.resources.cloud import CloudResources, PoolProblem
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.reporting import fail_update, warn
from flyte_fleet.resources.state import StackState

_TOKEN = "flyte-fleet:index:NodePools"
# The output that holds the cloud's name of each pool that has once been seen working.
_STARTED = "started"


class NodePools(pulumi.ComponentResource):
    """A refresh makes Pulumi forget that a creation failed, so every update asks the cloud about every pool."""

    pools: dict[str, pulumi.CustomResource]
    # Each resolves to its pool once that has passed the check.
    checked: list[pulumi.Output[pulumi.Resource]]

    def __init__(
        self,
        name: str,
        cloud: CloudResources,
        state: StackState,
        claim: pulumi.Input[pulumi.Resource],
        is_unrecorded: bool,
        opts: pulumi.ResourceOptions,
    ) -> None:
        """`is_unrecorded` says that the pools in the state are older than the record of which have started."""
        super().__init__(_TOKEN, name, None, opts)
        self._cloud = cloud
        self._declaration = cloud.plan.declaration
        self._is_unrecorded = is_unrecorded
        self._recorded: list[str] = dig(state.outputs(_TOKEN, name), _STARTED) or []
        self._in_state = cloud.names_in(state, name)
        planned = cloud.plan.created_pools
        names = pulumi.Output.all(*map(cloud.name_of, planned)).apply(
            lambda known: {pool.name: str(name) for pool, name in zip(planned, known, strict=True)}
        )
        self._names = names
        ready = pulumi.Output.all(claim, names.apply(self._check_names)).apply(lambda known: known[0])
        self.pools = dict(sorted(cloud.create_pools(name, self, [claim, ready], state).items()))
        self.checked = [self._check(pool) for pool in planned]
        for pool, checked in zip(planned, self.checked, strict=True):
            after = pulumi.ResourceOptions(parent=self, depends_on=[checked])
            cloud.finish_pool(f"{name}-{pool.name}", pool, self.pools[pool.name], after)
        started = pulumi.Output.all(names, *self.checked).apply(lambda known: sorted(known[0].values()))
        self.register_outputs({_STARTED: started})

    def _check_names(self, names: dict[str, str]) -> pulumi.Output[None] | None:
        """Refuse to go back to a pool that waits to be deleted: Pulumi can only make it anew, and its name is taken."""
        is_deployed = bool(self._in_state or self._recorded)
        new = [pool for pool, name in names.items() if is_deployed and self._in_state.get(pool) != name]

        def refuse(live: list[str] | None) -> None:
            if taken := [pool for pool in new if names[pool] in (live or ())]:
                raise FleetRunError(_name_taken(self._cloud, pool, names[pool]) for pool in taken)

        return self._cloud.fleet_pools().apply(refuse) if new else None

    def _check(self, pool: PlannedPool) -> pulumi.Output[pulumi.Resource]:
        resource = self.pools[pool.name]

        def judge(trouble: PoolProblem | None, name: str) -> pulumi.Input[pulumi.Resource]:
            if trouble is None:
                is_unconfirmed = name in self._in_state.values() and name not in self._recorded
                return self._keep_working_pools(pool, name) if is_unconfirmed else resource
            return self._started.apply(lambda started: report(trouble, name, name in started))

        def report(trouble: PoolProblem, name: str, has_started: bool) -> pulumi.Resource:
            where = self._declaration.source.where("pools", pool.name)
            about = f"the pool {pool.name} ({name} in the cloud)"
            inspect = f"See why with `{self._cloud.inspect_command(name)}`."
            # A pool that this update made has its provider's word for it.
            is_suspect = not has_started and (trouble.kind != "unknown" or name in self._in_state.values())
            if trouble.kind == "failed" or (trouble.kind != "degraded" and is_suspect):
                message = f"{about} has not started: {trouble.report}. No pool has been deleted"
                fail_update(finding("pool-failed", message, f"{inspect}\n{_RECOVERY}", where, pool.name))
            elif trouble.kind != "unknown":
                message = f"{about} may be short of nodes: {trouble.report}"
                fix = f"{inspect} The usual causes are quota, and a zone that has run out of the machine."
                warn(finding("pool-unhealthy", message, fix, where, pool.name), self._declaration)
            return resource

        known = pulumi.Output.all(self._cloud.trouble(pool, resource), self._names[pool.name])
        return known.apply(lambda each: judge(*each))

    def _keep_working_pools(self, pool: PlannedPool, name: str) -> pulumi.Input[pulumi.Resource]:
        """Refuse to delete a working pool while nothing shows whether this one, from an unfinished update, failed."""
        resource = self.pools[pool.name]
        if self._cloud.reports_status or not self._recorded:
            return resource

        def refuse(names: dict[str, str], live: list[str] | None) -> pulumi.Resource:
            leaving = [old for old in self._recorded if old not in names.values() and (live is None or old in live)]
            if leaving:
                message = (
                    f"the update that made the pool {pool.name} ({name} in the cloud) did not finish, and the provider "
                    f"cannot tell whether the pool works. So {listed(leaving)} has not been deleted"
                )
                fix = (
                    f"Read its status with `{self._cloud.inspect_command(name)}`.\n"
                    f"If it is running, delete {listed(leaving)} in the cloud. If it has failed, delete {name}. "
                    "Then run `pulumi up --refresh`."
                )
                where = self._declaration.source.where("pools", pool.name)
                fail_update(finding("pool-unconfirmed", message, fix, where, pool.name))
            return resource

        return pulumi.Output.all(self._names, self._cloud.fleet_pools()).apply(lambda known: refuse(*known))

    @cached_property
    def _started(self) -> pulumi.Output[list[str]]:
        """Return the cloud's names of the pools that were working before this update."""
        if not self._is_unrecorded:
            return pulumi.Output.from_input(self._recorded)

        def presume(names: dict[str, str], live: list[str] | None) -> list[str]:
            # Without a record the benefit of the doubt goes to the old pools, unless a pool would be deleted.
            is_harmless = live is not None and set(live) <= set(names.values())
            return list(self._in_state.values()) if is_harmless else []

        return pulumi.Output.all(self._names, self._cloud.fleet_pools()).apply(lambda known: presume(*known))


_RECOVERY = """\
To try again, mend the cause, delete that pool in the cloud, and run `pulumi up --refresh`.
Or give the pool another `machine` in the stack, or remove it. Either also deletes a pool that it was to replace."""


def _name_taken(cloud: CloudResources, pool: str, name: str) -> Finding:
    message = f"the pool {pool} has to be made anew as {name}, and the cloud still has a pool of that name"
    fix = (
        "If you reverted an unfinished replacement, this keeps the old pool and its tasks. Then run `pulumi up`:\n"
        f"pulumi stack export | python -m flyte_fleet.resources.restore {name} | pulumi stack import\n"
        f"If an update was killed while it made {name}, delete that pool in the cloud."
    )
    return finding("pool-name-taken", message, fix, cloud.plan.declaration.source.where("pools", pool), pool)
