"""The `Fleet` component, which checks its config before it registers any resource."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

import pulumi

from flyte_fleet.assessment import Assessment, assess
from flyte_fleet.documents.document import Json
from flyte_fleet.findings import FleetError, has_errors
from flyte_fleet.plan.planned import Plan
from flyte_fleet.resources.args import FleetArgs
from flyte_fleet.resources.config import read_config
from flyte_fleet.resources.deferred import as_input, defer, when_known
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.spec.reading import declare

if TYPE_CHECKING:
    from flyte_fleet.resources.deployment import Deployment

T = TypeVar("T")


class Fleet(pulumi.ComponentResource):
    """Node pools on an existing cluster, and the Flyte release that matches them.

    `args` is a dict with the stack file's keys. Without it, the stack's `flyte-fleet` config is used.
    If the config is invalid or fails the check, this raises FleetError and registers nothing.
    """

    helm_values: pulumi.Output[Json]
    """The Helm values that the fleet sets. Give them to Helm after your own. They resolve once the pools exist."""
    manifests: pulumi.Output[list[Json]]
    """The Kubernetes objects to apply along with the Helm release, except for Flyte's namespace."""
    placement: pulumi.Output[list[Json]]
    """For each kind of task, the pools that can run it."""
    daemonset_tolerations: pulumi.Output[list[Json]]
    """The tolerations that your own DaemonSets, such as log agents, need to run on every pool."""
    pools: dict[str, pulumi.CustomResource]
    """The cloud provider's resource for each pool that the fleet creates, by pool name."""

    def __init__(self, name: str, args: FleetArgs | None = None, opts: pulumi.ResourceOptions | None = None) -> None:
        try:
            config = read_config(is_needed=args is None)
            source = config.source if args is None else config.locate(defer(args))
            assessment = _passed(assess(declare(source, config.root)))
            plan = assessment.plan
            deployment = _prepare(plan, config.unsure_values)
        except FleetError as error:
            raise FleetRunError(error.findings) from None

        # The arguments are not passed on: they may hold passwords, and newer engines store a component's inputs.
        super().__init__("flyte-fleet:index:Fleet", name, None, opts)
        self.pools = deployment.register(name, self, opts or pulumi.ResourceOptions()) if deployment else {}
        self.helm_values = _output(plan.release_overlay, *self.pools.values())
        self.manifests = _output([*plan.installation.manifests, *plan.task_accounts])
        self.placement = _output(assessment.placement_data())
        self.daemonset_tolerations = _output(list(plan.daemonset_tolerations))
        names = ("helm_values", "manifests", "placement", "daemonset_tolerations")
        self.register_outputs({output: getattr(self, output) for output in names})

    @staticmethod
    def config() -> FleetArgs:
        """Return the stack's `flyte-fleet` config, to edit and pass as `args`. Its secrets are secret Outputs."""
        try:
            args: FleetArgs = as_input(read_config(is_needed=True).source.data)
        except FleetError as error:
            raise FleetRunError(error.findings) from None
        return args


def _passed(assessment: Assessment) -> Assessment:
    """Log the warnings, and return the assessment if it has no errors. Raises FleetError."""
    for finding in assessment.findings:
        if finding.severity == "warning":
            pulumi.log.warn(str(finding))
    if has_errors(assessment.findings):
        raise FleetError(finding for finding in assessment.findings if finding.severity == "error")
    return assessment


def _prepare(plan: Plan, unsure_values: Json) -> Deployment | None:
    if plan.declaration.spec.deploy == "none":
        return None
    # Imported here, so that `deploy: none` loads no provider's SDK.
    from flyte_fleet.resources.deployment import Deployment

    return Deployment(plan, unsure_values)


def _output(data: T, *after: pulumi.Resource) -> pulumi.Output[T]:
    """Return the data as an Output that resolves once the `after` resources exist."""
    resolved = when_known(data, lambda known: known)
    # Output.from_input would make an Output of every leaf. A URN is known in a preview too.
    return pulumi.Output.all(None, *(resource.urn for resource in after)).apply(lambda _: resolved)
