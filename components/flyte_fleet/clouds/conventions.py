"""The interface through which a cloud says how it labels, taints and names its live nodes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum, auto

from flyte_fleet.clouds.platform import Kind
from flyte_fleet.documents.document import Json
from flyte_fleet.hardware.cards import Card
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.shapes import Shape
from flyte_fleet.kube.taints import Taint

Labels = tuple[tuple[str, str], ...]


class Exclusion(Enum):
    """A reason why ordinary tasks are not expected on a node, whatever Flyte's config says."""

    WINDOWS = auto()
    CORDONED = auto()
    NOT_READY = auto()
    UNHEALTHY = auto()
    TERMINATING = auto()
    DRAINING = auto()
    SYSTEM = auto()
    VIRTUAL = auto()
    OPT_IN = auto()
    # The node is tainted and its pool is called `system` or similar. Nothing else shows what it is for.
    NAMED_SYSTEM = auto()


class NodeConventions:
    """How the nodes of one kind of cluster look. Each cloud subclasses this in its `live.py`."""

    kind: Kind
    # The scheme of the nodes' `spec.providerID`, and label prefixes that only this cloud uses.
    provider_scheme: str
    label_domains: tuple[str, ...]
    # The kind of cluster that can also hold nodes of this kind.
    also_found_in: Kind | None = None
    # A regular expression for a zone's name. Its one group is the region.
    region_in_zone: str

    # The labels that name a node's pool. The second list is used only if no cloud's own label is there.
    pool_labels: tuple[str, ...]
    other_pool_labels: tuple[str, ...] = ()
    # Label keys, each with a value in lower case.
    spot_labels: Labels
    on_demand_labels: Labels = ()
    system_labels: Labels = ()
    # For some of the cloud's own labels, every value that it ever gives them.
    label_values: Mapping[str, tuple[str, ...]] = {}
    # The taints that the cloud gives every new spot node, and every new GPU node.
    spot_taints: tuple[Taint, ...] = ()
    gpu_taints: tuple[Taint, ...] = ()
    # The taints that the cloud sets, by the start of their key.
    taints: Mapping[str, Exclusion] = {}
    # The labels of the cloud's add-ons, such as CSI drivers, by domain and by key.
    addon_domains: tuple[str, ...] = ()
    addon_labels: tuple[str, ...] = ()
    # The labels that differ on every node.
    per_node_labels: tuple[str, ...] = ()
    karpenter_domain: str | None = None
    # Each kind of node class, with the types of the fields in its `spec` that `karpenter_disk_gb` reads.
    node_class_shapes: Mapping[str, Shape] = {}
    # For each kind of node class whose Karpenter cannot have pools of the fleet, the name of the service.
    closed_karpenters: Mapping[str, str] = {}

    # The label for the GPU model, if the cloud sets it on every GPU node.
    automatic_model_label: str | None = None
    # Labels that hold a product name such as `a10g`, the number of GPUs, and the number of tasks that share one.
    product_labels: tuple[str, ...] = ()
    gpu_count_labels: tuple[str, ...] = ()
    time_slice_labels: tuple[str, ...] = ()
    # Labels that show a GPU and not its model.
    gpu_labels: Labels = ()
    # How to get a GPU driver onto the nodes.
    driver_fix = "Use a node image that has NVIDIA's driver."

    # The cloud's admission rule that denies a pod which asks for a GPU and does not select its model.
    gpu_denial: str | None = None

    def identifies(self, node: Node) -> bool:
        """Return whether the node's name alone shows this kind of cluster."""
        return False

    def karpenter_labels(self, machine: Machine) -> dict[str, str]:
        """Return the labels with which this cloud's Karpenter describes the machine type."""
        return {}

    def karpenter_capacity_labels(self, capacity_type: str) -> dict[str, str]:
        """Return the cloud's own labels on a node that Karpenter creates with this capacity type."""
        return {}

    def karpenter_disk_gb(self, class_kind: str, spec: Json) -> int | None:
        """Return the disk that a node class with this `spec` gives its nodes, or None if that is not known."""
        return None

    def karpenter_uses_local_ssd(self, spec: Json) -> bool:
        """Return whether a node class with this `spec` puts ephemeral storage on the machine's local disks."""
        return False

    def is_set_by_karpenter(self, key: str) -> bool:
        """Return whether Karpenter may put this label on a node although the NodePool does not mention it."""
        return key.partition("/")[0] == self.karpenter_domain

    def region_of(self, zone: str) -> str | None:
        match = re.fullmatch(self.region_in_zone, zone)
        return match[1] if match else None

    def zone_in_stack(self, label: str, is_rendered: bool) -> str | None:
        """Return a node's zone label as a stack file writes it, or None if the node is in no zone."""
        return label

    def model_label_value(self, card: Card) -> str | None:
        """Return what the cloud writes in `automatic_model_label` for the card."""
        return None

    def rendered_pool_keys(self, node: Node, card: Card | None) -> Json:
        """Return the size keys of the pool that `render` wrote this node for, where nodes are created for each pod."""
        return {}
