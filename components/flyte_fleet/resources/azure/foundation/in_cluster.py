"""The foundation's Kubernetes objects: the rules for tasks' traffic, and the previewers' role."""

from __future__ import annotations

from collections.abc import Iterator

import pulumi

from flyte_fleet.clouds.azure.network import divide
from flyte_fleet.clouds.foundation import FlyteAccounts, FoundationSettings
from flyte_fleet.documents.document import Json
from flyte_fleet.resources.azure.foundation.access import object_ids
from flyte_fleet.resources.azure.foundation.context import Context

_METADATA_SERVICE = "169.254.169.254/32"
_RBAC = "rbac.authorization.k8s.io"
_PREVIEWER = "flyte-fleet-previewer"
# What a refresh reads, by API group. Helm keeps its releases in Secrets.
_PREVIEWED = {
    "": ("configmaps", "namespaces", "podtemplates", "secrets", "serviceaccounts", "services"),
    "admissionregistration.k8s.io": (
        *("mutatingadmissionpolicies", "mutatingadmissionpolicybindings", "mutatingwebhookconfigurations"),
        *("validatingadmissionpolicies", "validatingadmissionpolicybindings"),
    ),
    "apiextensions.k8s.io": ("customresourcedefinitions",),
    "apps": ("daemonsets", "deployments"),
    "cilium.io": ("ciliumclusterwidenetworkpolicies",),
    _RBAC: ("clusterrolebindings", "clusterroles", "rolebindings", "roles"),
}
_PREVIEWED_WITH_KARPENTER = {"karpenter.azure.com": ("aksnodeclasses",), "karpenter.sh": ("nodepools",)}


def create_objects(context: Context, accounts: FlyteAccounts, opts: pulumi.ResourceOptions) -> list[pulumi.Resource]:
    return [
        pulumi.CustomResource(
            f"kubernetes:{manifest['apiVersion']}:{manifest['kind']}",
            context.title(manifest["metadata"]["name"].removeprefix("flyte-fleet-")),
            manifest,
            opts,
        )
        for manifest in (*_traffic_rules(context.settings, accounts), *_previewer_role(context.settings))
    ]


def _traffic_rules(settings: FoundationSettings, accounts: FlyteAccounts) -> Iterator[Json]:
    """Yield Cilium's cluster-wide policies. A NetworkPolicy needs its namespace, which Flyte 1 creates only later."""
    # AKS's own pods in kube-system need the nodes' identity.
    outside_system = {"key": "k8s:io.kubernetes.pod.namespace", "operator": "NotIn", "values": ["kube-system"]}
    is_pod = {"key": "k8s:io.kubernetes.pod.namespace", "operator": "Exists"}
    yield _denial("node-identity", [is_pod, outside_system], _METADATA_SERVICE)
    # The subnet's rules stop the fleet's nodes. This stops a task that was sent to the system pool.
    task_accounts = sorted({*accounts.tasks, "default"} - {accounts.server})
    is_task = {"key": "k8s:io.cilium.k8s.policy.serviceaccount", "operator": "In", "values": task_accounts}
    yield _denial("database", [is_task], str(divide(settings.cidr).database))


def _denial(name: str, pods: list[Json], cidr: str) -> Json:
    return {
        "apiVersion": "cilium.io/v2",
        "kind": "CiliumClusterwideNetworkPolicy",
        "metadata": {"name": f"flyte-fleet-deny-{name}"},
        "spec": {
            "endpointSelector": {"matchExpressions": pods},
            # Otherwise Cilium denies all other traffic of these pods too.
            "enableDefaultDeny": {"ingress": False, "egress": False},
            "egressDeny": [{"toCIDR": [cidr]}],
        },
    }


def _previewer_role(settings: FoundationSettings) -> Iterator[Json]:
    """Yield a role that only reads. If a dry run is forbidden, Pulumi compares the objects by itself."""
    if not settings.previewers:
        return
    common = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": _PREVIEWER}}
    rules = [
        {"apiGroups": [group], "resources": list(resources), "verbs": ["get", "list"]}
        for group, resources in (_PREVIEWED | (_PREVIEWED_WITH_KARPENTER if settings.karpenter else {})).items()
    ]
    yield common | {"kind": "ClusterRole", "rules": rules}
    # An object id does not say whether it is a service principal's or a group's.
    subjects = [
        {"apiGroup": _RBAC, "kind": kind, "name": previewer}
        for previewer in object_ids(settings.previewers)
        for kind in ("User", "Group")
    ]
    role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _PREVIEWER}
    yield common | {"kind": "ClusterRoleBinding", "roleRef": role, "subjects": subjects}
