"""The base class of each cloud's foundation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi

from flyte_fleet.plan.planned import Plan


@dataclass(frozen=True)
class Cluster:
    """A cluster that a foundation has registered."""

    # The cluster resource's own output, so that Pulumi deletes the pools first if it has to replace the cluster.
    name: pulumi.Output[str]
    # It holds no credential: it runs the cloud's command-line tool for a token.
    kubeconfig: pulumi.Output[str]
    # These have to exist before Pulumi can create a Kubernetes object, such as the deployer's role.
    access: Sequence[pulumi.Resource] = ()


@dataclass(frozen=True)
class Services:
    """What a foundation gives to the fleet."""

    # `database_host`, `bucket`, `server_identity` and `task_identity`, each of the rules' `supplied_keys`, and each
    # name that the rules' `storage_config` asks for.
    outputs: Mapping[str, pulumi.Input[object]]
    # The fleet is created after all of these, and deleted before them.
    ready: Sequence[pulumi.Resource]
    # What Karpenter needs to end a node. Its pools are deleted before any of these.
    karpenter: Sequence[pulumi.Resource] = ()


@dataclass(frozen=True)
class FoundationResources:
    """The resources of a foundation that decide when the fleet's are deleted."""

    # This is deleted whenever the cluster is, and the fleet's Kubernetes objects go with it.
    deleted_with_cluster: pulumi.Resource | None = None
    # As in `Services`.
    karpenter: Sequence[pulumi.Resource] = ()


class CloudFoundation:
    """Creates the foundation on one cloud. `Foundation` calls `create_cluster` and then `create_services`."""

    def __init__(self, name: str, plan: Plan, parent: pulumi.Resource) -> None:
        assert plan.declaration.foundation
        assert plan.flyte_accounts
        # The start of every resource's Pulumi name.
        self.name = name
        self.plan = plan
        self.settings = plan.declaration.foundation
        self.accounts = plan.flyte_accounts
        self.parent = parent

    def create_cluster(self) -> Cluster:
        """Register the network, the cluster and its system pool."""
        raise NotImplementedError

    def create_services(self, password: pulumi.Output[str], in_cluster: pulumi.ResourceOptions) -> Services:
        """Register the database, the bucket, the identities and the add-ons.

        `in_cluster` has the parent and the provider for a Kubernetes object.
        """
        raise NotImplementedError
