"""A node, as the scheduler sees it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flyte_fleet.documents.document import Json, dig
from flyte_fleet.kube.resources import Amounts, read_amounts, write_amounts
from flyte_fleet.kube.taints import Taint

CORDONED = Taint("node.kubernetes.io/unschedulable")


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    allocatable: Amounts
    capacity: Amounts
    # The scheduler ignores the remaining fields. They show which cloud and tool created the node.
    annotations: Mapping[str, str] = field(default_factory=dict, compare=False)
    # The scheme of its provider id: gce, aws or azure.
    provider: str = field(default="", compare=False)
    kubelet_version: str = field(default="", compare=False)

    @property
    def kubelet_minor(self) -> int | None:
        match = re.match(r"v?1\.([0-9]{2,3})\b", self.kubelet_version)
        return int(match[1]) if match else None

    @staticmethod
    def from_manifest(manifest: Mapping[str, Any]) -> Node:
        """Read a Node object. Raises ValueError if a quantity is invalid."""
        taints = tuple(map(Taint.from_manifest, dig(manifest, "spec", "taints") or ()))
        if dig(manifest, "spec", "unschedulable") and CORDONED not in taints:
            taints += (CORDONED,)
        capacity = read_amounts(dig(manifest, "status", "capacity"))
        allocatable = read_amounts(dig(manifest, "status", "allocatable"))
        labels = dig(manifest, "metadata", "labels") or {}
        return Node(manifest["metadata"]["name"], labels, taints, allocatable or capacity, capacity or allocatable)

    def manifest(self) -> Json:
        annotations = {"annotations": dict(self.annotations)} if self.annotations else {}
        info = {"nodeInfo": {"kubeletVersion": self.kubelet_version}} if self.kubelet_version else {}
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name, "labels": dict(sorted(self.labels.items())), **annotations},
            "spec": {"taints": [taint.manifest() for taint in self.taints]},
            "status": {"capacity": write_amounts(self.capacity), "allocatable": write_amounts(self.allocatable)} | info,
        }
