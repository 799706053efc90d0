"""The `Fleet` component, which checks its config before it registers any resource."""

from __future__ import annotations

from typing import TypeVar

import pulumi

from flyte_fleet.documents.document import Json
from flyte_fleet.findings import FleetError, fault
from flyte_fleet.resources.args import FleetArgs
from flyte_fleet.resources.checked_stack import CheckedStack
from flyte_fleet.resources.cloud_foundation import FoundationResources
from flyte_fleet.resources.config import read_config
from flyte_fleet.resources.deferred import as_input, when_known
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.foundation import Foundation

T = TypeVar("T")


class Fleet(pulumi.ComponentResource):
    """A cluster's node pools, and the Flyte release that matches them.

    `args` is a dict with the stack file's keys. Without it, the stack's `flyte-fleet` config is used.
    A stack with the `foundation` key needs its `Foundation`, whose arguments are then the default.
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
    """By name, the resource of each pool that the fleet creates: the cloud's node group, or Karpenter's NodePool."""

    def __init__(
        self,
        name: str,
        args: FleetArgs | None = None,
        opts: pulumi.ResourceOptions | None = None,
        *,
        foundation: Foundation | None = None,
    ) -> None:
        try:
            stack = _checked(args, foundation)
        except FleetError as error:
            raise FleetRunError(error.findings) from None
        assessment, plan, deployment = stack.assessment, stack.plan, stack.deployment
        base = foundation._resources if foundation else FoundationResources()

        # The arguments are not passed on: they may hold passwords, and newer engines store a component's inputs.
        super().__init__("flyte-fleet:index:Fleet", name, None, opts)
        self.pools = deployment.register(name, self, opts or pulumi.ResourceOptions(), base) if deployment else {}
        self.helm_values = _output(plan.release_overlay, *self.pools.values())
        self.manifests = _output(plan.deferred_manifests)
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


def _checked(args: FleetArgs | None, foundation: Foundation | None) -> CheckedStack:
    """Return the checked stack. Raises FleetError, also if it does not go with the foundation."""
    if foundation is None:
        stack = CheckedStack.read(args)
        if stack.plan.declaration.foundation:
            message = "the stack has a foundation, and the program gives Fleet none"
            fix = 'In __main__.py, write: Fleet("fleet", foundation=Foundation("foundation"))'
            raise FleetError([fault(stack.source.where("foundation"), message, fix)])
        return stack
    stack = CheckedStack.read(foundation._stack.source if args is None else args, foundation._outputs)
    theirs, ours = foundation._stack.plan, stack.plan
    if (theirs.declaration.foundation, theirs.flyte_accounts) != (ours.declaration.foundation, ours.flyte_accounts):
        message = "Fleet and its Foundation were given different arguments"
        fix = "Pass the arguments to Foundation alone. Fleet then uses the same."
        raise FleetError([fault(stack.source.where("foundation"), message, fix)])
    return stack


def _output(data: T, *after: pulumi.Resource) -> pulumi.Output[T]:
    """Return the data as an Output that resolves once the `after` resources exist."""
    resolved = when_known(data, lambda known: known)
    # Output.from_input would make an Output of every leaf. A URN is known in a preview too.
    return pulumi.Output.all(None, *(resource.urn for resource in after)).apply(lambda _: resolved)
