"""The fleet: proved first, and only then registered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import pulumi

from flyte_fleet.assessment import Assessment, assess
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import FleetError, has_errors, raise_faults
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.args import FleetArgs
from flyte_fleet.resources.clouds.cloud import Cloud, load_cloud
from flyte_fleet.resources.config import read_config
from flyte_fleet.resources.inputs import Refusal, as_input, defer
from flyte_fleet.resources.kubernetes import (
    DevicePlugin,
    apply_manifests,
    cluster_provider,
    ensure_namespace,
    needs_cloud_record,
)
from flyte_fleet.resources.node_pools import NodePools
from flyte_fleet.resources.release import FlyteRelease, chart_faults
from flyte_fleet.spec.reading import declare

T = TypeVar("T")


class Fleet(pulumi.ComponentResource):
    """Node pools on an existing cluster, and the Flyte release that matches them.

    Without `args`, it reads the `flyte-fleet` config. It raises FleetError, with nothing registered, when the
    declaration is faulty or a promise does not hold.
    """

    helm_values: pulumi.Output[Json]
    """The final value of each Helm key that the fleet owns. Pass it last. It resolves once the pools exist."""
    manifests: pulumi.Output[list[Json]]
    """The Kubernetes objects beside the release, less the namespace."""
    placement: pulumi.Output[Any]
    """Which task runs where."""
    daemonset_tolerations: pulumi.Output[list[Json]]
    """For your own log, metrics and storage agents."""
    pools: dict[str, pulumi.CustomResource]
    """The cloud's own resource for each pool that the fleet creates."""

    def __init__(
        self, name: str, args: FleetArgs | Mapping[str, Any] | None = None, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        try:
            config = read_config(is_needed=args is None)
            source = config.source if args is None else config.locate(defer(args))
            assessment = _proved(assess(declare(source, config.root)))
            plan = assessment.plan
            cloud = _prepare(plan)
        except FleetError as error:
            raise Refusal(error.findings) from None

        # The arguments stay here: they may hold passwords, and newer engines store a component's inputs.
        super().__init__("flyte-fleet:index:Fleet", name, None, opts)
        self.pools = {}
        if plan.declaration.spec.deploy != "none":
            self._deploy(name, plan, cloud, config.unsure_values, opts or pulumi.ResourceOptions())
        self.helm_values = _output(plan.overlay, *self.pools.values())
        self.manifests = _output(list(plan.manifests))
        self.placement = _output(assessment.placement_data())
        self.daemonset_tolerations = _output(list(plan.daemonset_tolerations))
        self.register_outputs({"helm_values": self.helm_values, "daemonset_tolerations": self.daemonset_tolerations})

    @staticmethod
    def config() -> FleetArgs:
        """The `flyte-fleet` config, with its secrets as secret Outputs, to edit and pass as `args`."""
        try:
            args: FleetArgs = as_input(read_config(is_needed=True).source.data)
        except FleetError as error:
            raise Refusal(error.findings) from None
        return args

    def _deploy(
        self, name: str, plan: Plan, cloud: Cloud | None, unsure_values: Json, opts: pulumi.ResourceOptions
    ) -> None:
        spec, child = plan.declaration.spec, pulumi.ResourceOptions(parent=self)
        components: list[pulumi.Resource] = []
        if cloud and plan.created_pools:
            node_pools = NodePools(name, cloud, child)
            self.pools = node_pools.pools
            components.append(node_pools)
        lookup = pulumi.InvokeOutputOptions(parent=self, depends_on=opts.depends_on)
        provider = cluster_provider(name, plan.declaration, cloud, lookup)

        def after(*resources: pulumi.Resource) -> pulumi.ResourceOptions:
            return pulumi.ResourceOptions(parent=self, provider=provider, depends_on=list(resources))

        namespace = ensure_namespace(name, spec.flyte.namespace, after())
        plugin = [DevicePlugin(name, plan, after(*self.pools.values()), child)] if plan.device_plugin else []
        manifests = apply_manifests(name, plan.task_manifests, after(namespace, *self.pools.values(), *plugin))
        if spec.deploy == "all":
            FlyteRelease(name, plan, unsure_values, after(namespace, *components, *plugin, *manifests), child)


def _proved(assessment: Assessment) -> Assessment:
    for finding in assessment.findings:
        if finding.severity == "warning":
            pulumi.log.warn(str(finding))
    if has_errors(assessment.findings):
        raise FleetError(finding for finding in assessment.findings if finding.severity == "error")
    return assessment


def _prepare(plan: Plan) -> Cloud | None:
    """The cloud's SDK if the plan needs it, and the faults that only matter when something is deployed."""
    deploy = plan.declaration.spec.deploy
    if deploy == "none":
        return None
    cloud = load_cloud(plan) if plan.created_pools or needs_cloud_record(plan.declaration) else None
    raise_faults(
        [*(cloud.override_faults() if cloud else ()), *(chart_faults(plan.declaration) if deploy == "all" else ())]
    )
    return cloud


def _output(data: T, *after: pulumi.Resource) -> pulumi.Output[T]:
    # Output.from_input would make an Output of every leaf. A URN is known in a preview too.
    return pulumi.Output.all(None, *(resource.urn for resource in after)).apply(lambda _: data)
