"""What live nodes tell of their cluster and their pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from flyte_fleet.clouds.platform import Kind
from flyte_fleet.keys import DOMAIN
from flyte_fleet.kube.names import HOSTNAME_LABEL
from flyte_fleet.kube.nodes import Node

# The clouds' own come first: a managed group that eksctl made has both labels.
POOL_LABELS = (
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "agentpool",
)

# On the Node that `render` writes for a pool: what only several nodes, or their names, would otherwise show.
KIND_ANNOTATION = f"{DOMAIN}/cluster-kind"
ZONES_ANNOTATION = f"{DOMAIN}/zones"

_SCHEMES: dict[str, Kind] = {"gce": "gke", "aws": "eks", "azure": "aks"}
_DOMAINS: dict[str, Kind] = {
    "cloud.google.com": "gke",
    "eks.amazonaws.com": "eks",
    "alpha.eksctl.io": "eks",
    "karpenter.k8s.aws": "eks",
    "kubernetes.azure.com": "aks",
    "karpenter.azure.com": "aks",
}
# No label marks Autopilot. Its nodes are named gk3-..., where those of GKE Standard are gke-....
_AUTOPILOT_PREFIX = "gk3-"


def pool_label_of(node: Node) -> str | None:
    return next((key for key in POOL_LABELS if node.labels.get(key)), None)


def pool_of(node: Node) -> str | None:
    """The name of the node's pool, as its cloud, eksctl or Karpenter has it."""
    key = pool_label_of(node)
    return node.labels[key] if key else None


def kind_of(nodes: Iterable[Node]) -> Kind | None:
    """The kind of cluster that most of the nodes show, or None if they show none."""
    votes = Counter(filter(None, map(_kind, nodes)))
    if "gke" in votes:
        # A Standard cluster may have Autopilot nodes too, and does not follow Autopilot's rules.
        votes["gke"] += votes.pop("gke-autopilot", 0)
    return votes.most_common(1)[0][0] if votes else None


def _kind(node: Node) -> Kind | None:
    if stated := node.annotations.get(KIND_ANNOTATION):
        return next((kind for kind in get_args(Kind) if kind == stated), None)
    if node.name.startswith(_AUTOPILOT_PREFIX) or node.labels.get(HOSTNAME_LABEL, "").startswith(_AUTOPILOT_PREFIX):
        return "gke-autopilot"
    domains = (key.partition("/")[0] for key in node.labels)
    by_label = (_DOMAINS[domain] for domain in domains if domain in _DOMAINS)
    return _SCHEMES.get(node.provider) or next(by_label, None)
