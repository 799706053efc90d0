"""The registry of each cloud's node conventions, and which cluster and pool a live node belongs to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from flyte_fleet.clouds.aws.live import EksNodes
from flyte_fleet.clouds.azure.live import AksNodes
from flyte_fleet.clouds.conventions import NodeConventions
from flyte_fleet.clouds.gcp.live import AutopilotNodes, GkeNodes
from flyte_fleet.clouds.platform import Kind
from flyte_fleet.keys import DOMAIN
from flyte_fleet.kube.nodes import Node

_T = TypeVar("_T")

CONVENTIONS: dict[Kind, NodeConventions] = {
    conventions.kind: conventions for conventions in (GkeNodes(), AutopilotNodes(), EksNodes(), AksNodes())
}


def of_all_clouds(items_of: Callable[[NodeConventions], Iterable[_T | None]]) -> tuple[_T, ...]:
    """Return every cloud's items without repeats, so that a node can be read without knowing its cloud."""
    return tuple(dict.fromkeys(item for cloud in CONVENTIONS.values() for item in items_of(cloud) if item is not None))


KARPENTER_DOMAIN = "karpenter.sh"
CAPACITY_TYPE_LABEL = f"{KARPENTER_DOMAIN}/capacity-type"
KARPENTER_POOL_LABELS = (f"{KARPENTER_DOMAIN}/nodepool", f"{KARPENTER_DOMAIN}/provisioner-name")
# Karpenter's come first, since it gives a node a random value for any label that a pod was told to avoid.
POOL_LABELS = (
    *KARPENTER_POOL_LABELS,
    *of_all_clouds(lambda cloud: cloud.pool_labels),
    *of_all_clouds(lambda cloud: cloud.other_pool_labels),
)

# `render` writes one Node for each pool. These annotations hold what a real pool shows through its nodes.
KIND_ANNOTATION = f"{DOMAIN}/cluster-kind"
ZONES_ANNOTATION = f"{DOMAIN}/zones"

_MAIN_KINDS = [cloud for cloud in CONVENTIONS.values() if not cloud.also_found_in]
_BY_SCHEME = {cloud.provider_scheme: cloud.kind for cloud in _MAIN_KINDS}
_BY_DOMAIN = {domain: cloud.kind for cloud in _MAIN_KINDS for domain in cloud.label_domains}


def pool_label_of(node: Node) -> str | None:
    return next((key for key in POOL_LABELS if node.labels.get(key)), None)


def pool_of(node: Node) -> str | None:
    """Return the name that the cloud, eksctl or Karpenter gives the node's pool."""
    key = pool_label_of(node)
    return node.labels[key] if key else None


def kind_of(nodes: Iterable[Node]) -> Kind | None:
    """Return the kind of cluster that most of the nodes show, or None if they show none."""
    votes = Counter(filter(None, map(_kind, nodes)))
    for kind, cloud in CONVENTIONS.items():
        if cloud.also_found_in and cloud.also_found_in in votes:
            votes[cloud.also_found_in] += votes.pop(kind, 0)
    return votes.most_common(1)[0][0] if votes else None


def _kind(node: Node) -> Kind | None:
    if stated := node.annotations.get(KIND_ANNOTATION):
        return next((kind for kind in CONVENTIONS if kind == stated), None)
    by_name = (kind for kind, cloud in CONVENTIONS.items() if cloud.identifies(node))
    by_label = filter(None, (_BY_DOMAIN.get(key.partition("/")[0]) for key in node.labels))
    return next(by_name, None) or _BY_SCHEME.get(node.provider) or next(by_label, None)
