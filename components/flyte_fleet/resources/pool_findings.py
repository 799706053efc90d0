"""The findings about a pool that only an update can raise."""

from __future__ import annotations

from dataclasses import dataclass

from flyte_fleet.findings import Finding, listed
from flyte_fleet.findings.ids import finding
from flyte_fleet.resources.cloud import CloudResources
from flyte_fleet.resources.pool_history import ClusterPools

_RECOVERY = """\
To try again, fix the cause, delete that pool in the cloud, and run `pulumi up --refresh`.
Or change the pool's `machine` in the stack, or remove the pool. If it was replacing an older pool, that one is then \
deleted too."""


@dataclass(frozen=True)
class PoolFindings:
    """Words the findings about one pool. `pool` is its name in the stack, and `name` its name in the cloud."""

    cloud: CloudResources
    pool: str
    name: str

    def failed(self, report: str) -> Finding:
        message = f"{self._title} has not started: {report}. No pool has been deleted"
        return self._finding("pool-failed", message, f"{self._inspect}\n{_RECOVERY}")

    def not_applied(self) -> Finding:
        message = f"Pulumi failed to create or update {self._title}, or skipped it. No pool has been deleted"
        fix = "Fix the error that Pulumi printed, and run `pulumi up` again. With --target, include this pool."
        return self._finding("pool-failed", message, fix)

    def missing(self) -> Finding:
        message = f"{self._title} is in Pulumi's state, but no longer in the cloud. No pool has been deleted"
        return self._finding("pool-failed", message, "Run `pulumi up --refresh`, which creates it again.")

    def unhealthy(self, report: str) -> Finding:
        fix = f"{self._inspect} The usual causes are quota, and a zone that has run out of this machine type."
        return self._finding("pool-unhealthy", f"{self._title} may be short of nodes: {report}", fix)

    def unconfirmed(self, pools: ClusterPools) -> Finding:
        message = (
            f"an update stopped while it was creating {self._title}, and the provider cannot tell whether the pool "
            "works. No pool has been deleted"
        )
        if pools.outgoing and not pools.outgoing_elsewhere:
            advice = f"If it has failed, delete {self.name} in the cloud. If it is running, delete the old "
            advice += f"{listed(list(pools.outgoing))} instead."
        else:
            advice = f"Delete {self.name} in the cloud, so that it is created again. If it is running, drain it first."
        fix = f"Read its status with `{self.cloud.inspect_command(self.name)}`.\n{advice}"
        return self._finding("pool-unconfirmed", message, f"{fix} Then run `pulumi up --refresh`.")

    def name_taken(self) -> Finding:
        message = f"the pool {self.pool} has to be created as {self.name}, but that name is in use in the cloud"
        fix = (
            "If you reverted an unfinished replacement, keep the old pool and its tasks with this command, and then "
            "run `pulumi up`:\n"
            f"pulumi stack export | python -m flyte_fleet.resources.restore {self.name} | pulumi stack import\n"
            f"If an update was killed while it was creating {self.name}, delete that pool in the cloud."
        )
        return self._finding("pool-name-taken", message, fix)

    @property
    def _title(self) -> str:
        return f"the pool {self.pool} ({self.name} in the cloud)"

    @property
    def _inspect(self) -> str:
        return f"See why with `{self.cloud.inspect_command(self.name)}`."

    def _finding(self, id_: str, message: str, fix: str) -> Finding:
        return finding(id_, message, fix, self.cloud.plan.declaration.source.where("pools", self.pool), self.pool)
