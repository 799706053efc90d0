"""The `Foundation` component, which creates what a fleet stands on."""

from __future__ import annotations

import pulumi

from flyte_fleet.findings import FleetError, fault
from flyte_fleet.plan.connect import connect_commands
from flyte_fleet.resources.args import FleetArgs
from flyte_fleet.resources.checked_stack import CheckedStack
from flyte_fleet.resources.cloud_foundation import FoundationResources
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.packages import load_foundation


class Foundation(pulumi.ComponentResource):
    """A network, a cluster, a database, a bucket and identities for Flyte. Pass it to `Fleet`.

    `args` is a dict with all the stack file's keys, as for `Fleet`. Without it, the stack's config is used.
    If the config is invalid or fails the check, this raises FleetError and registers nothing.
    """

    kubeconfig: pulumi.Output[str]
    """A kubeconfig for the cluster. It holds no credential, and logs in through the cloud's command-line tool."""
    connect: pulumi.Output[str]
    """The commands that lead to Flyte's console and to a first task."""

    def __init__(self, name: str, args: FleetArgs | None = None, opts: pulumi.ResourceOptions | None = None) -> None:
        try:
            # The fleet logs the warnings, so that each is shown once.
            stack = CheckedStack.read(args, logs_warnings=False)
            if stack.plan.declaration.foundation is None:
                message = "the program creates a Foundation, and the stack has no `foundation` key"
                fix = "Add `flyte-fleet:foundation: {}` to the stack file, or remove Foundation from the program."
                raise FleetError([fault(stack.source.where(), message, fix)])
            cloud_class = load_foundation(stack.plan)
        except FleetError as error:
            raise FleetRunError(error.findings) from None
        # Imported here, so that a program without a foundation loads no provider's SDK for it.
        from flyte_fleet.resources.foundation_cluster import in_cluster_options, kept_password, once_created

        super().__init__("flyte-fleet:index:Foundation", name, None, opts)
        cloud = cloud_class(name, stack.plan, self)
        cluster = cloud.create_cluster()
        in_cluster = in_cluster_options(name, cluster, stack.plan.declaration, self)
        password = kept_password(name, in_cluster)
        services = cloud.create_services(password, in_cluster)

        self._stack = stack
        self._resources = FoundationResources(in_cluster.deleted_with, services.karpenter)
        self._outputs = {
            **services.outputs,
            "database_password": password,
            "cluster_name": cluster.name,
            # All of the fleet waits for its Kubernetes provider, and so for this.
            "kubeconfig": once_created(cluster.kubeconfig, *cluster.access, *services.ready),
        }
        self.kubeconfig = cluster.kubeconfig
        self.connect = pulumi.Output.from_input(connect_commands(stack.plan, pulumi.get_stack()))
        self.register_outputs({"kubeconfig": self.kubeconfig, "connect": self.connect})
