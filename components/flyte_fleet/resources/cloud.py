"""What every cloud's resources have in common, and the choice of one."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Literal, TypeVar

import pulumi

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import Finding, FleetError, fault
from flyte_fleet.keys import POOL
from flyte_fleet.plan.planned import Plan, PlannedPool
from flyte_fleet.plan.pool_names import cloud_name, naming_fields
from flyte_fleet.resources.deferred import as_input, when_known
from flyte_fleet.resources.overrides import override_faults, with_overrides
from flyte_fleet.resources.state import StackState

Args = TypeVar("Args")
Dependencies = Sequence[pulumi.Input[pulumi.Resource]]

# GKE's and EKS's spelling.
TAINT_EFFECTS = {"NoSchedule": "NO_SCHEDULE", "PreferNoSchedule": "PREFER_NO_SCHEDULE", "NoExecute": "NO_EXECUTE"}

# By extra: the SDK's package, and this package's module and class.
_CLOUDS = {
    "gcp": ("pulumi-gcp", "gcp.gke", "Gke"),
    "aws": ("pulumi-aws", "aws.eks", "Eks"),
    "azure": ("pulumi-azure-native", "azure.aks", "Aks"),
}


@dataclass(frozen=True)
class PoolProblem:
    """What the cloud reports of a pool that is not well."""

    # `failed`: its creation failed. `degraded`: it was created, and has a fault now.
    # `unready`: the cloud reports those two alike. `unknown`: the cloud could not be asked.
    kind: Literal["failed", "degraded", "unready", "unknown"]
    report: str


class CloudResources:
    pool_type: ClassVar[str]
    pool_args: ClassVar[type]
    # The argument that holds a pool's name, as the engine spells it.
    name_argument: ClassVar[str]
    # The output that does.
    name_output: ClassVar[str]
    # Whether the provider passes on the cloud's own verdict on a pool.
    reports_status: ClassVar[bool] = True

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # Look-ups go through this resource's providers. It is set once the fleet is registered.
        self.parent: pulumi.Resource | None = None
        self.cluster = plan.declaration.spec.cluster
        self.cluster_name: pulumi.Input[str] = as_input(self.cluster.name)

    def create_pools(
        self, prefix: str, parent: pulumi.Resource, after: Dependencies, state: StackState
    ) -> dict[str, pulumi.CustomResource]:
        raise NotImplementedError

    def finish_pool(self, title: str, pool: PlannedPool, resource: Any, opts: pulumi.ResourceOptions) -> None:
        """Register whatever belongs to a pool, and has to wait until the pool has started."""

    def trouble(self, pool: PlannedPool, resource: Any) -> pulumi.Output[PoolProblem | None]:
        """Return what is wrong with the pool, or None."""
        raise NotImplementedError

    def inspect_command(self, name: str) -> str:
        """Return the command that shows a pool's fault. It leaves out the cluster's name, a possible secret."""
        raise NotImplementedError

    def pool_labels(self, cluster: str, resource_group: str | None) -> dict[str, Mapping[str, str] | None]:
        """Look up the node labels of each pool in the cluster, by the pool's name there."""
        raise NotImplementedError

    def fleet_pools(self) -> pulumi.Output[list[str] | None]:
        """Look up the names of the cluster's pools that some fleet made. The answer is None if the look-up fails."""
        existing = {pool.spec.existing for pool in self.plan.pools}

        def look_up(place: list[Any]) -> list[str] | None:
            # Providers' errors are bare Exceptions.
            with suppress(Exception):
                pools = self.pool_labels(*place)
                return [name for name, labels in pools.items() if POOL in (labels or ()) and name not in existing]
            return None

        place = pulumi.Output.all(self.cluster_name, as_input(self.cluster.resource_group))
        return pulumi.Output.unsecret(place.apply(look_up))

    def names_in(self, state: StackState, prefix: str) -> dict[str, str]:
        """Return the cloud's name of each pool in the state, by the pool's own."""
        # A provider may answer a failed creation with the arguments alone.
        return {
            pool: outputs.get(self.name_output) or outputs.get(self.name_argument, "")
            for pool, outputs in state.named(f"{prefix}-", self.pool_type).items()
        }

    def kubeconfig(self, opts: pulumi.InvokeOutputOptions) -> pulumi.Output[str]:
        """From the cloud's record of the cluster."""
        raise NotImplementedError

    def override_faults(self) -> Iterator[Finding]:
        for pool in self.plan.created_pools:
            at = ("pools", pool.name, "overrides")
            yield from override_faults(self.pool_args, pool.spec.overrides, self.plan.declaration.source, at)

    def overridden(self, args: Args, pool: PlannedPool) -> Args:
        at = ("pools", pool.name, "overrides")
        return with_overrides(args, pool.spec.overrides, self.plan.declaration.source, at)

    def name_of(self, pool: PlannedPool) -> str | pulumi.Output[str]:
        declaration = self.plan.declaration
        name = when_known(
            naming_fields(declaration, pool), lambda fields: cloud_name(declaration.platform.kind, pool.name, fields)
        )
        # Every node shows it in a label, and a pool's id is made from it.
        return name if isinstance(name, str) else pulumi.Output.unsecret(name)

    def pool_options(
        self, pool: PlannedPool, parent: pulumi.Resource, ignore: Sequence[str], after: Dependencies
    ) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(
            parent=parent,
            depends_on=list(after),
            protect=pool.spec.protect or None,
            ignore_changes=list(ignore),
            replace_on_changes=[self.name_argument],
            # Left unsaid, a provider deletes first whenever the program chose the name, even a new one.
            delete_before_replace=False,
        )


def load_cloud(plan: Plan) -> CloudResources:
    """Imports the SDK of the plan's cloud, and no other. Raises FleetError."""
    platform = plan.declaration.platform
    package, module, name = _CLOUDS[platform.cloud]
    if find_spec(package.replace("-", "_")) is None:
        message = f"{platform.title} needs the Python package {package}, which is not installed"
        fix = (
            f"In the project's virtual environment, run: pip install {package}\n"
            f"Or, in a clone of flyte-fleet: pip install '.[{platform.cloud}]'"
        )
        raise FleetError([fault(plan.declaration.source.where("cluster", "kind"), message, fix)])
    cloud: CloudResources = getattr(import_module(f"{__package__}.{module}"), name)(plan)
    return cloud


def exec_kubeconfig(server: str, authority: str | None, command: Sequence[str], **more: Any) -> str:
    """A kubeconfig that holds no credential, so the copy in the state never expires."""
    cluster: Json = {"server": server} | ({"certificate-authority-data": authority} if authority else {})
    login = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": command[0], "args": command[1:], **more}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "fleet", "cluster": cluster}],
            "users": [{"name": "fleet", "user": {"exec": login}}],
            "contexts": [{"name": "fleet", "context": {"cluster": "fleet", "user": "fleet"}}],
            "current-context": "fleet",
        }
    )
