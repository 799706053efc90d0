"""Which of a live node's labels and taints were put there by the people who run the cluster."""

from __future__ import annotations

from flyte_fleet import keys
from flyte_fleet.clouds.platform import Platform
from flyte_fleet.flyte.devices import BUILT_IN_CLASSES
from flyte_fleet.kube.names import OS_LABEL, in_domain
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.taints import Taint

# Set by CSI drivers, network plugins, provisioners and NVIDIA's feature discovery.
_SOFTWARE_DOMAINS = ("k8s.aws", "aws.com", "vpc.amazonaws.com", "azure.com", "eksctl.io", "karpenter.sh", "nvidia.com")
_SOFTWARE_KEYS = frozenset({"aws-node-termination-handler/managed", "projectcalico.org/ds-ready"})
_SET_BY_PEOPLE = frozenset({keys.PLUGIN_CONFIG, "nvidia.com/gpu", "nvidia.com/mig.config"})

# Taints that come and go while a node starts, fails or is removed.
_PASSING_DOMAINS = (
    "node.kubernetes.io",
    "cloudprovider.kubernetes.io",
    "cluster-autoscaler.kubernetes.io",
    "readiness.k8s.io",
    "remediator.kubernetes.azure.com",
    "aws-node-termination-handler",
)
_PASSING_KEYS = frozenset(
    {
        "DeletionCandidateOfClusterAutoscaler",
        "ToBeDeletedByClusterAutoscaler",
        "cloud.google.com/impending-node-termination",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "karpenter.sh/unregistered",
    }
)
_SYSTEM_TAINTS = frozenset({"CriticalAddonsOnly", "components.gke.io/gke-managed-components"})
_OTHER_DEVICES = sorted({str(fields["resource-name"]) for fields in BUILT_IN_CLASSES.values()} - {GPU})
_SPOT_LABELS = (
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("cloud.google.com/gke-provisioning", "spot"),
    ("eks.amazonaws.com/capacityType", "spot"),
    ("karpenter.sh/capacity-type", "spot"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
    ("kubernetes.azure.com/priority", "spot"),
    ("node-lifecycle", "spot"),
    (keys.CAPACITY, "spot"),
)


def is_user_label(key: str, platform: Platform) -> bool:
    if key in _SET_BY_PEOPLE or in_domain(key, "node-role.kubernetes.io"):
        return True
    is_softwares = key in _SOFTWARE_KEYS or any(in_domain(key, domain) for domain in _SOFTWARE_DOMAINS)
    return not (is_softwares or platform.reserves(key))


def is_passing(taint: Taint) -> bool:
    key = taint.key
    return key in _PASSING_KEYS or key.endswith("-not-ready") or any(in_domain(key, one) for one in _PASSING_DOMAINS)


def permanent_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(taint for taint in node.taints if not is_passing(taint))


def is_ready(node: Node) -> bool:
    """A node that is starting or has failed may not show its GPUs."""
    return not any(
        is_passing(taint) and taint.key.endswith(("-ready", "unreachable", "uninitialized")) for taint in node.taints
    )


def system_mark(node: Node) -> str | None:
    """What sets the node aside for the cluster's own pods."""
    if node.labels.get("kubernetes.azure.com/mode") == "system":
        return "kubernetes.azure.com/mode=system"
    return next((str(taint) for taint in node.taints if taint.key in _SYSTEM_TAINTS), None)


def unsupported(node: Node) -> str | None:
    """Why no pool of a fleet is like this node. Described as a CPU pool, it would be opened to every task."""
    if node.labels.get(OS_LABEL) == "windows":
        return "it runs Windows"
    devices = (name for name in _OTHER_DEVICES if node.capacity.get(name) or node.allocatable.get(name))
    return next((f"it has {name}, and a fleet knows only NVIDIA's GPUs" for name in devices), None)


def is_spot(node: Node) -> bool:
    labels = node.labels
    return any(labels.get(key, "").lower() == value for key, value in _SPOT_LABELS)
