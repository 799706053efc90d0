"""Read Karpenter's NodePools, and work out which nodes each could create."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice, product

from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.clouds.listing import CAPACITY_TYPE_LABEL, CONVENTIONS, KARPENTER_DOMAIN, KARPENTER_POOL_LABELS
from flyte_fleet.clouds.platform import Kind
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.hardware.machine import Machine
from flyte_fleet.kube.names import ARCH_LABEL, INSTANCE_TYPE_LABEL, OS_LABEL, in_domain
from flyte_fleet.kube.nodes import Node
from flyte_fleet.kube.quantity import MIB, Quantity
from flyte_fleet.kube.resources import CPU, GPU, MEMORY, Amounts, read_amounts
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.shapes import ANY_OBJECT, Shape
from flyte_fleet.kube.taints import Taint

_NODE: Shape = {
    "taints": [{"key": str, "value": str, "effect": str}],
    "requirements": [{"key": str, "operator": str, "values": [str]}],
    "nodeClassRef": {"group": str, "apiVersion": str, "kind": str, "name": str},
}
NODE_POOL_SHAPES: Mapping[str, Shape] = {
    "NodePool": ANY_OBJECT | {"spec": {"template": ANY_OBJECT | {"spec": _NODE}, "limits": {str: Quantity}}},
    # This is a NodePool's name before Karpenter 0.32.
    "Provisioner": ANY_OBJECT | {"spec": _NODE | {"labels": {str: str}, "limits": {"resources": {str: Quantity}}}},
}
_CAPACITY_TYPES = ("on-demand", "spot", "reserved")
# The disk is set in the node class, which is not read. So it is taken to be too large to refuse a task.
_DISK_GB = 16_000
_KUBERNETES_MINOR = 33
_MAX_LABEL_CHOICES = 16


@dataclass(frozen=True)
class KarpenterPool:
    name: str
    # The cloud whose machines it creates, if that is known.
    kind: Kind | None
    # These include the label that names the pool.
    labels: Mapping[str, str]
    # Startup taints are left out, because no pod has to tolerate them.
    taints: tuple[Taint, ...]
    requirements: tuple[Requirement, ...]
    # The most that all of its nodes together may have.
    limits: Amounts
    class_kind: str = ""
    class_name: str = ""

    def has(self, node: Node) -> bool:
        """Return whether the node is one of this pool's."""
        return any(node.labels.get(key) == self.name for key in KARPENTER_POOL_LABELS if key in self.labels)

    def named_values(self, key: str) -> list[str]:
        """Return the values to which the requirements limit a label, or none if they do not list any."""
        named = {
            value for rule in self.requirements if (rule.key, rule.operator) == (key, "In") for value in rule.values
        }
        return sorted(value for value in named if self._allows(key, value))

    def node_of(self, machine: Machine, disk_gb: int, minor: int) -> Node:
        """Return the pool's node of this machine type, with the labels that it is sure to have."""
        assert self.kind
        size = PLATFORMS[self.kind].node_resources(machine, disk_gb, minor)
        gpus = {GPU: machine.gpus} if machine.gpus else {}
        choices = {rule.key: self.named_values(rule.key) for rule in self.requirements}
        fixed = {key: values[0] for key, values in choices.items() if len(values) == 1}
        labels = {OS_LABEL: "linux", **fixed, **_catalogue(self.kind)[machine], **self.labels}
        return Node(self.name, labels, self.taints, {**size.allocatable, **gpus}, {**size.capacity, **gpus})

    @cached_property
    def capacity_types(self) -> list[str]:
        """Return which of `on-demand`, `spot` and `reserved` the pool may use."""
        allowed = [name for name in _CAPACITY_TYPES if self._allows(CAPACITY_TYPE_LABEL, name)]
        return allowed if len(allowed) < len(_CAPACITY_TYPES) else allowed[:2]

    @cached_property
    def machines(self) -> list[Machine]:
        """Return the catalogue's machine types that meet the requirements. It is empty if the catalogue has none."""
        if not self.kind:
            return []
        rules = [rule for rule in self.requirements if rule.key in _machine_keys(self.kind)]
        return [
            machine
            for machine, labels in _catalogue(self.kind).items()
            if all(_admits(rule, labels.get(rule.key)) for rule in rules)
        ]

    def is_within_limits(self, machine: Machine) -> bool:
        """Return whether the pool's limits leave room for one such machine."""
        return all(amount <= self.limits.get(name, amount) for name, amount in counted_by_limits(machine).items())

    def possible_nodes(self, asked: Sequence[Requirement] = ()) -> list[Node]:
        """Return the largest nodes of each GPU model and capacity type that the pool could create.

        `asked` has the label requirements of the pods in question. Nodes that these tell apart are all returned.
        """
        if not self.kind:
            return []
        catalogue, alike = _catalogue(self.kind), dict[object, list[Machine]]()
        rules = [rule for rule in asked if rule.key in _machine_keys(self.kind)]
        for machine in filter(self.is_within_limits, self.machines):
            verdicts = (rule.admits(catalogue[machine].get(rule.key)) for rule in rules)
            alike.setdefault((machine.card, *verdicts), []).append(machine)
        largest = [machine for machines in alike.values() for machine in largest_machines(machines)]
        nodes: list[Node] = []
        for machine, capacity, chosen in product(largest, self.capacity_types, list(self._label_choices(asked))):
            size = PLATFORMS[self.kind].node_resources(machine, _DISK_GB, _KUBERNETES_MINOR)
            gpus = {GPU: machine.gpus} if machine.gpus else {}
            labels = {OS_LABEL: "linux", **chosen, **catalogue[machine], CAPACITY_TYPE_LABEL: capacity}
            labels |= CONVENTIONS[self.kind].karpenter_capacity_labels(capacity) | dict(self.labels)
            name = f"{self.name}/{machine.name}/{len(nodes)}"
            nodes.append(Node(name, labels, self.taints, {**size.allocatable, **gpus}, {**size.capacity, **gpus}))
        return nodes

    def _allows(self, key: str, value: str | None) -> bool:
        return all(_admits(rule, value) for rule in self.requirements if rule.key == key)

    def _label_choices(self, asked: Sequence[Requirement]) -> Iterator[dict[str, str]]:
        """Yield the values that Karpenter could choose for labels that the machine type leaves open, such as a zone."""
        assert self.kind
        fixed = {*_machine_keys(self.kind), CAPACITY_TYPE_LABEL, *self.labels}
        declared = {rule.key for rule in self.requirements}
        choices: dict[str, list[str]] = {}
        for rule in (*asked, *self.requirements):
            is_open = rule.key in declared or CONVENTIONS[self.kind].is_set_by_karpenter(rule.key)
            is_open |= in_domain(rule.key, "topology.kubernetes.io") or rule.key == OS_LABEL
            if is_open and rule.key not in fixed and rule.operator in ("In", "Exists"):
                known = choices.setdefault(rule.key, [])
                allowed = [value for value in rule.values or ("any",) if self._allows(rule.key, value)]
                known += [value for value in allowed if value not in known] if rule in asked or not known else []
        choices = {key: values for key, values in choices.items() if values}
        for values in islice(product(*choices.values()), _MAX_LABEL_CHOICES):
            yield dict(zip(choices, values, strict=True))


def counted_by_limits(machine: Machine) -> Amounts:
    """Return how much one such machine counts towards each of a NodePool's limits."""
    return {CPU: machine.vcpus * 1000, MEMORY: machine.memory_mib * MIB, GPU: machine.gpus, "nodes": 1}


def is_karpenter_pool(manifest: Json) -> bool:
    """Return whether the object is Karpenter's. Other projects have a kind called NodePool too."""
    group = str(manifest.get("apiVersion")).partition("/")[0]
    return str(manifest.get("kind")) in NODE_POOL_SHAPES and group == KARPENTER_DOMAIN


def karpenter_pools(manifests: Iterable[Json], kind: Kind | None = None) -> list[KarpenterPool]:
    """Return the NodePools among objects from `read_manifests`. `kind` is the cluster's, if its nodes show it."""
    pools = (_read(manifest, kind) for manifest in manifests if is_karpenter_pool(manifest))
    return list({pool.name: pool for pool in pools}.values())


def _read(manifest: Json, kind: Kind | None) -> KarpenterPool:
    name, spec = manifest["metadata"]["name"], manifest.get("spec") or {}
    if manifest["kind"] == "Provisioner":
        node, limits = spec, dig(spec, "limits", "resources")
        labels = {**spec.get("labels", {}), f"{KARPENTER_DOMAIN}/provisioner-name": name}
    else:
        node, limits = dig(spec, "template", "spec") or {}, spec.get("limits")
        labels = {**(dig(spec, "template", "metadata", "labels") or {}), f"{KARPENTER_DOMAIN}/nodepool": name}
    requirements = tuple(map(Requirement.from_manifest, node.get("requirements", ())))
    reference = node.get("nodeClassRef", {})
    names = [reference.get("group", ""), reference.get("apiVersion", ""), *(rule.key for rule in requirements)]
    domains = {text.partition("/")[0] for text in names}
    clouds = (cloud for cloud in CONVENTIONS.values() if cloud.karpenter_domain and domains & {*cloud.label_domains})
    return KarpenterPool(
        name,
        next((cloud.kind for cloud in clouds), kind if kind and CONVENTIONS[kind].karpenter_domain else None),
        labels,
        tuple(map(Taint.from_manifest, node.get("taints", ()))),
        requirements,
        read_amounts(limits) | ({"nodes": 0} if spec.get("replicas") == 0 else {}),
        reference.get("kind", ""),
        reference.get("name", ""),
    )


def _admits(rule: Requirement, value: str | None) -> bool:
    """Return whether the value meets the requirement. Karpenter has two operators that Kubernetes lacks."""
    if rule.operator in ("Gte", "Lte"):
        return value in rule.values or rule._replace(operator=rule.operator[:2]).admits(value)
    return rule.admits(value)


def largest_machines(machines: Sequence[Machine]) -> list[Machine]:
    """Return the machines than which no other is larger in CPUs, memory and GPUs at once."""
    kept: list[Machine] = []
    for machine in sorted(machines, key=lambda one: (one.vcpus, one.memory_mib, one.gpus), reverse=True):
        if not any(other.memory_mib >= machine.memory_mib and other.gpus >= machine.gpus for other in kept):
            kept.append(machine)
    return kept


@cache
def _catalogue(kind: Kind) -> dict[Machine, dict[str, str]]:
    """Return each machine type with the labels that Karpenter gives its nodes."""
    catalogue = PLATFORMS[kind].catalogue
    return {
        machine: {INSTANCE_TYPE_LABEL: machine.name, ARCH_LABEL: machine.arch}
        | CONVENTIONS[kind].karpenter_labels(machine)
        for machine in filter(None, map(catalogue.find, catalogue.names()))
    }


@cache
def _machine_keys(kind: Kind) -> frozenset[str]:
    return frozenset(key for labels in _catalogue(kind).values() for key in labels)


def machines_meeting(kind: Kind, rules: Iterable[Requirement]) -> list[Machine]:
    """Return the cloud's machine types that meet those of the rules that depend on the machine type alone."""
    return KarpenterPool("", kind, {}, (), tuple(rules), {}).machines
