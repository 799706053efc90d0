"""Karpenter's controller, from its published charts, with its role and its interruption queue."""

from __future__ import annotations

from collections.abc import Sequence

import pulumi
from pulumi_aws import eks
from pulumi_kubernetes.helm import v3 as helm

from flyte_fleet.clouds.aws.foundation import KARPENTER_CHARTS, KARPENTER_VERSION
from flyte_fleet.clouds.foundation import stranded_nodes
from flyte_fleet.clouds.karpenter import API_VERSION, NODE_POOL
from flyte_fleet.documents.document import Json
from flyte_fleet.findings.ids import finding
from flyte_fleet.resources.aws.foundation.interruptions import create_interruption_queue
from flyte_fleet.resources.aws.foundation.karpenter_policy import controller_statements
from flyte_fleet.resources.aws.foundation.nodes import SYSTEM_LABELS, Nodes
from flyte_fleet.resources.aws.foundation.roles import AccountTrust, create_role
from flyte_fleet.resources.aws.foundation.scope import Scope
from flyte_fleet.resources.errors import FleetRunError
from flyte_fleet.resources.kubernetes import type_token
from flyte_fleet.resources.release_status import RELEASE, WatchedRelease, check_status, description
from flyte_fleet.resources.state import FOUNDATION, StackState
from flyte_fleet.spec.declaration import Declaration

_NAME = "karpenter"
_NAMESPACE = "kube-system"
_TIMEOUT_SECONDS = 600
_REVISIONS_KEPT = 10


def install_karpenter(
    scope: Scope,
    cluster: eks.Cluster,
    trust: AccountTrust,
    nodes: Nodes,
    declaration: Declaration,
    in_cluster: pulumi.ResourceOptions,
) -> list[pulumi.Resource]:
    """Register Karpenter, and return what it needs to start and end nodes.

    Its nodes take the system pool's role. EKS has made the access entry for that role, and refuses a second one.
    """
    queue = create_interruption_queue(scope)
    statements = controller_statements(scope, cluster.arn, nodes.role.arn, queue.arn)
    role = create_role(scope, _NAME, trust.of(f"system:serviceaccount:{_NAMESPACE}:{_NAME}"), (), statements)
    state = StackState(FOUNDATION)

    def release(chart: str, values: Json, after: Sequence[pulumi.Resource]) -> pulumi.Resource:
        watched = WatchedRelease(chart, _NAMESPACE, "Karpenter", ("cluster", "karpenter"))
        made = helm.Release(
            scope.title(chart),
            name=chart,
            namespace=_NAMESPACE,
            chart=f"{KARPENTER_CHARTS}/{chart}",
            version=KARPENTER_VERSION,
            values=values,
            # Helm never upgrades a chart's `crds` folder. The CRD chart has them as templates.
            skip_crds=True,
            timeout=_TIMEOUT_SECONDS,
            max_history=_REVISIONS_KEPT,
            description=description(state.outputs(RELEASE, scope.title(chart)), watched, declaration),
            opts=in_cluster.merge(pulumi.ResourceOptions(depends_on=list(after))),
        )
        # As an Output, the check is awaited before the program ends.
        pulumi.Output.all(check_status(made.status, watched, declaration))
        return made

    # Deleting a CRD would delete every NodePool, the user's own too, with no controller left to end their nodes.
    crds = release(f"{_NAME}-crd", {"additionalAnnotations": {"helm.sh/resource-policy": "keep"}}, [])
    needs = [crds, nodes.system_pool, *role.grants, *nodes.role.grants, *queue.ready]
    return [release(_NAME, _values(scope, role.arn, queue.name), needs), *needs]


def refuse_to_strand_nodes(declaration: Declaration) -> None:
    """Raise FleetRunError if the cluster that this update replaces has NodePools.

    Pulumi deletes the old cluster before it creates the new one, and would come to the NodePools only after that.
    """
    deployed = StackState().named("", type_token(API_VERSION, NODE_POOL))
    if deployed and StackState(FOUNDATION).named("", "aws:eks/cluster:Cluster"):
        pools = sorted(title.rpartition("/")[2] for title in deployed)
        where = declaration.source.where("cluster")
        raise FleetRunError([finding("foundation-edit-refused", *stranded_nodes(pools), where)])


def _values(scope: Scope, role: pulumi.Input[str], queue: pulumi.Input[str]) -> Json:
    assert scope.settings.system
    return {
        "settings": {"clusterName": scope.settings.cluster_name, "interruptionQueue": queue, "eksControlPlane": True},
        "serviceAccount": {"name": _NAME, "annotations": {"eks.amazonaws.com/role-arn": role}},
        "nodeSelector": SYSTEM_LABELS,
        # The chart puts each replica on a node of its own.
        "replicas": min(2, scope.settings.system.nodes),
        "controller": {
            # Pods cannot ask the node's metadata service for the region.
            "env": [{"name": "AWS_REGION", "value": scope.region}],
            # This fits beside Flyte's server on the smallest system node.
            "resources": {"requests": {"cpu": "200m", "memory": "512Mi"}, "limits": {"memory": "2Gi"}},
        },
    }
