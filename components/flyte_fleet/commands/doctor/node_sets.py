"""The listed nodes in groups that the scheduler cannot tell apart, and what each group is for."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flyte_fleet import keys
from flyte_fleet.clouds.aws import eks
from flyte_fleet.clouds.gcp import gke
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.listing import POOL_LABELS, pool_label_of, pool_of
from flyte_fleet.flyte.devices import BUILT_IN_CLASSES
from flyte_fleet.hardware.cards import Card, find_card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.names import INSTANCE_TYPE_LABEL, OS_LABEL
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.resources import EPHEMERAL_STORAGE, GPU, MEMORY
from flyte_fleet.kube.taints import Taint

MODEL_LABELS = (gke.ACCELERATOR_LABEL, keys.ACCELERATOR, eks.ACCELERATOR_LABEL)
PARTITION_LABELS = (gke.PARTITION_LABEL, keys.PARTITION, eks.PARTITION_LABEL)

_ACCELERATORS = tuple(str(fields["resource-name"]) for fields in BUILT_IN_CLASSES.values())
_GPU_MARKS = {keys.GPU_PRESENT: "true", "kubernetes.azure.com/accelerator": "nvidia"}
_SPOT_MARKS = {key: value for platform in PLATFORMS.values() for key, value in platform.spot_labels.items()} | {
    "cloud.google.com/gke-preemptible": "true",
    "karpenter.sh/capacity-type": "spot",
    keys.CAPACITY: "spot",
}
_SIGNIFICANT_LABELS = frozenset(
    (*POOL_LABELS, *MODEL_LABELS, *PARTITION_LABELS, *_GPU_MARKS, *_SPOT_MARKS, INSTANCE_TYPE_LABEL, OS_LABEL)
) | {keys.POOL, keys.PLUGIN_CONFIG, gke.SHARING_LABEL}
_SPEAKS_OF_SPOT = re.compile("spot|preempt|interrupt", re.IGNORECASE)
# Taints that say nothing about Flyte's config, by how their key starts.
_SET_ASIDE = {
    "is cordoned": ("node.kubernetes.io/unschedulable",),
    "is not ready": ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/unregistered"),
    "is being drained": (keys.DRAINING, "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupt"),
    "is about to end": ("cloud.google.com/impending-node-termination", "aws-node-termination-handler/"),
    "is kept for the cluster's own pods": (
        "CriticalAddonsOnly",
        "node-role.kubernetes.io/control-plane",
        "node-role.kubernetes.io/master",
        "node-role.kubernetes.io/etcd",
        "components.gke.io/",
        "cloud.google.com/gke-quick-remove",
    ),
    "is a virtual node": ("virtual-kubelet.io/", "eks.amazonaws.com/compute-type"),
    "takes only tasks that name its pool": (keys.OPT_IN,),
}


@dataclass(frozen=True)
class NodeSet:
    # The largest of them.
    node: Node
    names: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.node.name if len(self.names) == 1 else f"{self.node.name} (and {len(self.names) - 1} like it)"

    @property
    def pool(self) -> str | None:
        return pool_of(self.node)

    @property
    def selection(self) -> tuple[str, ...]:
        """How kubectl is told of these nodes."""
        key = pool_label_of(self.node)
        return ("--selector", f"{key}={self.node.labels[key]}") if key else self.names[:20]

    @cached_property
    def card(self) -> Card | None:
        """The GPU that the machine has, whether or not it is advertised."""
        by_label = (find_card(self.node.labels.get(key, "")) for key in MODEL_LABELS)
        return next(filter(None, by_label), self._machine.card if self._machine else None)

    @cached_property
    def _machine(self) -> Machine | None:
        name = self.node.labels.get(INSTANCE_TYPE_LABEL, "")
        return next(filter(None, (platform.catalogue.find(name) for platform in PLATFORMS.values())), None)

    @cached_property
    def advertised(self) -> list[str]:
        offered = (name for name, amount in self.node.allocatable.items() if amount)
        return [name for name in offered if name in _ACCELERATORS or name.startswith("nvidia.com/")]

    @cached_property
    def has_gpu(self) -> bool:
        labels = self.node.labels
        is_marked = gke.ACCELERATOR_LABEL in labels or any(labels.get(key) == mark for key, mark in _GPU_MARKS.items())
        # The catalogue outranks a taint, which may have been put on a whole cluster.
        is_tainted = not self._machine and any(taint.key == GPU for taint in self.node.taints)
        return bool(self.advertised or is_marked or is_tainted or self.node.capacity.get(GPU) or self.card)

    @property
    def is_spot(self) -> bool:
        is_marked = any(self.node.labels.get(key) == mark for key, mark in _SPOT_MARKS.items())
        return is_marked or any(map(is_spot_taint, self.node.taints))

    @cached_property
    def set_aside(self) -> str | None:
        """Why no task is expected here, whatever the config."""
        if self.node.labels.get(OS_LABEL) == "windows":
            return "runs Windows"
        taints = [taint.key for taint in self.node.taints if taint.repels]
        if any(key.endswith("agent-not-ready") for key in taints):
            return "is not ready"
        return next((why for why, starts in _SET_ASIDE.items() if any(key.startswith(starts) for key in taints)), None)


def is_spot_taint(taint: Taint) -> bool:
    return taint.repels and bool(_SPEAKS_OF_SPOT.search(f"{taint.key}={taint.value}"))


def node_sets_of(nodes: Iterable[Node], mentioned: Collection[str]) -> list[NodeSet]:
    """`mentioned` has every word of the inputs in lower case. No selector can tell apart labels that none names."""
    alike: dict[object, list[Node]] = defaultdict(list)
    counts: dict[str, bool] = {}
    for node in nodes:
        labels = []
        for key, value in node.labels.items():
            if key not in counts:
                counts[key] = key in _SIGNIFICANT_LABELS or key.lower() in mentioned
            if counts[key]:
                is_named = key in _SIGNIFICANT_LABELS or value.lower() in mentioned or value.isdigit()
                labels.append((key, value if is_named else None))
        # Machines of one type differ by a few pages of memory.
        sizes = [
            (name, amount >> 28 if name in (MEMORY, EPHEMERAL_STORAGE) else amount)
            for name, amount in node.allocatable.items()
        ]
        alike[frozenset(labels), frozenset(node.taints), frozenset(sizes), node.name.lower() in mentioned].append(node)
    return [
        NodeSet(max(same, key=lambda node: node.allocatable.get(MEMORY, 0)), tuple(node.name for node in same))
        for same in alike.values()
    ]


def words_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from words_in([*data, *data.values()])
    elif isinstance(data, list | tuple):
        for item in data:
            yield from words_in(item)
    else:
        yield from str(data).lower().split(",")


def node_terms(node_sets: Iterable[NodeSet]) -> set[str]:
    """The nodes' resources, and the keys and `key=value` pairs of their labels and taints."""
    terms: set[str] = set()
    for node_set in node_sets:
        pairs = [*node_set.node.labels.items(), *(taint[:2] for taint in node_set.node.taints)]
        terms.update(node_set.node.allocatable, (key for key, _ in pairs), map("=".join, pairs))
    return terms
