"""Who may use the cluster's Kubernetes API: its creator, `admins` and `previewers`."""

from __future__ import annotations

from contextlib import suppress

import pulumi
import pulumi_aws
from pulumi_aws import eks

from flyte_fleet.clouds.aws.principals import principal_key
from flyte_fleet.documents.document import Json
from flyte_fleet.resources.aws.foundation.scope import Scope
from flyte_fleet.resources.state import FOUNDATION, StackState

_CLUSTER = "aws:eks/cluster:Cluster"
_CREATOR_TAG = "flyte-fleet/creator"
_FINGERPRINT_TAG = "flyte-fleet/fingerprint"
_ADMIN_POLICY = "AmazonEKSClusterAdminPolicy"
# This reads everything, Secrets too, where Helm keeps its releases. Pulumi does without a dry run that is forbidden.
_PREVIEW_POLICY = "AmazonEKSAdminViewPolicy"


class Access:
    """EKS itself gives the creator an access entry, and refuses a second one. So the creator is never given ours.

    A tag on the cluster remembers who that was, since any admin may run a later update.
    """

    def __init__(self, scope: Scope, fingerprint: str) -> None:
        self._scope = scope
        deployed = _deployed_tags(fingerprint)
        self.is_new_cluster = deployed is None
        self._creator = _caller(scope) if deployed is None else deployed.get(_CREATOR_TAG)
        self.cluster_tags = {_FINGERPRINT_TAG: fingerprint} | ({_CREATOR_TAG: self._creator} if self._creator else {})

    def grant(self, cluster: eks.Cluster) -> list[pulumi.Resource]:
        """Register the access of `admins` and `previewers`. An identity that is in both lists is an admin."""
        settings = self._scope.settings
        policies = dict.fromkeys(settings.previewers, _PREVIEW_POLICY) | dict.fromkeys(settings.admins, _ADMIN_POLICY)
        return [
            self._grant(cluster, arn, policy) for arn, policy in policies.items() if principal_key(arn) != self._creator
        ]

    def _grant(self, cluster: eks.Cluster, arn: str, policy: str) -> pulumi.Resource:
        scope = self._scope
        # The ARN itself has `::`, which separates the parts of a URN.
        title = scope.title(f"access/{principal_key(arn).replace(':', '/')}")
        entry = eks.AccessEntry(
            title,
            region=scope.region,
            cluster_name=cluster.name,
            principal_arn=arn,
            type="STANDARD",
            tags=scope.tags("access"),
            opts=scope.child().merge(pulumi.ResourceOptions(delete_before_replace=True)),
        )
        return eks.AccessPolicyAssociation(
            f"{title}/{policy}",
            region=scope.region,
            cluster_name=cluster.name,
            principal_arn=entry.principal_arn,
            policy_arn=f"{scope.arn_prefix}:eks::aws:cluster-access-policy/{policy}",
            access_scope=eks.AccessPolicyAssociationAccessScopeArgs(type="cluster"),
            opts=scope.child(),
        )


def _deployed_tags(fingerprint: str) -> Json | None:
    """Return the cluster's tags in Pulumi's state, or None if this update creates or replaces the cluster."""
    for outputs in StackState(FOUNDATION).named("", _CLUSTER).values():
        tags: Json = outputs.get("tags") or {}
        if tags.get(_FINGERPRINT_TAG) == fingerprint:
            return tags
    return None


def _caller(scope: Scope) -> str | None:
    # A provider's error has no type of its own. Without credentials, creating the cluster reports a better one.
    with suppress(Exception):
        return principal_key(pulumi_aws.get_caller_identity(opts=scope.lookup).arn)
    return None
