"""Checks of the keys of a pool that asks for Karpenter."""

from __future__ import annotations

from flyte_fleet.clouds.karpenter import MOST_LABELS, KarpenterRules
from flyte_fleet.clouds.kinds import PLATFORMS
from flyte_fleet.findings import listed
from flyte_fleet.hardware.pool import Hardware
from flyte_fleet.spec.pool_rules import PoolEntry, check_reserved_keys, check_sizes

_NEED_A_NODE_GROUP = {
    "min": "Karpenter keeps no minimum of nodes",
    "partition": "Karpenter counts whole cards, so it would start a node for each task that wants a slice",
    "time_slices": "Karpenter counts whole cards, so it would start a node for each task that wants a share",
    "overrides": "they are arguments of a node group's Pulumi resource, which this pool does not have",
}
# The most labels that the fleet adds to a NodePool.
_OWN_LABELS = 10


def check_provisioner_key(entry: PoolEntry) -> None:
    """Refuse `provisioner: karpenter` where another provisioner would take the pool, and so ignore the key."""
    if entry.spec.provisioner != "karpenter":
        return
    if entry.platform.karpenter is None:
        able = listed([platform.title for platform in PLATFORMS.values() if platform.karpenter])
        message = f"{entry.platform.title} has no Karpenter that flyte-fleet can use"
        entry.add_error(("provisioner",), message, f"Remove the key. It works on {able}.")
    elif entry.spec.existing:
        message = "provisioner does nothing on an existing pool, which is never changed"
        fix = "Remove `provisioner` to describe a NodePool of your own, or `existing` to have the fleet create one."
        entry.add_error(("provisioner",), message, fix)


def check_karpenter_pool(entry: PoolEntry, rules: KarpenterRules) -> None:
    spec = entry.spec
    if entry.cluster.karpenter is None and not entry.errors.is_invalid("cluster", "karpenter"):
        message = f"the pool needs {rules.title}, and cluster.karpenter does not say that the cluster has it"
        fix = f"Add `karpenter: {rules.mode}` to the cluster. Without a foundation, set it up first."
        entry.add_error(("provisioner",), message, fix)
    if entry.name in rules.reserved_names:
        message = f"{entry.platform.title} has a NodePool of its own named {entry.name}"
        entry.add_error((), message, "Rename the pool, since its NodePool takes its name.")
    for key, reason in {**_NEED_A_NODE_GROUP, **rules.unsupported_keys}.items():
        if getattr(spec, key):
            message = f"{key} does not work with `provisioner: karpenter`: {reason}"
            entry.add_error((key,), message, f"Remove `{key}`, or write `provisioner: node-group`.")
    check_sizes(entry)
    check_reserved_keys(entry)
    _check_labels_and_taints(entry, rules)
    _check_class_inputs(entry, rules)


def check_hardware(entry: PoolEntry, hardware: Hardware, rules: KarpenterRules) -> None:
    for path, message, fix in rules.hardware_problems(hardware):
        entry.add_error(path, message, fix)
    label = entry.cluster.accelerator_label
    if hardware.card and label and rules.reserves(label) and not entry.platform.reserves(label):
        message = f"{label} is reserved for Karpenter, so the pool {entry.name} cannot name its GPU model in it"
        entry.errors.add(("cluster", "accelerator_label"), message, "Name a label of your own, or remove the key.")
        entry.errors.mark_invalid(("cluster", "accelerator_label"))


def _check_labels_and_taints(entry: PoolEntry, rules: KarpenterRules) -> None:
    spec, fix = entry.spec, "Remove it, or rename it."
    for key in spec.labels:
        if rules.reserves(key) and not entry.platform.reserves(key):
            entry.add_error(("labels", key), f"the label {key} is reserved for Karpenter", fix)
    for position, taint in enumerate(spec.taints):
        if rules.owns(taint.key) and not taint.is_system_taint:
            entry.add_error(("taints", position), f"the taint key {taint.key} is reserved for Karpenter", fix)
    if len(spec.labels) > (most := MOST_LABELS - _OWN_LABELS):
        message = f"the pool has {len(spec.labels)} labels, and a NodePool takes {MOST_LABELS} with the fleet's own"
        entry.add_error(("labels",), message, f"Keep at most {most}.")


def _check_class_inputs(entry: PoolEntry, rules: KarpenterRules) -> None:
    """Refuse the ids that the node class's CRD would refuse halfway through an update."""
    for key in ("subnets", "reservation", "node_identity"):
        own, shared = getattr(entry.spec, key), getattr(entry.cluster, key, None)
        path = ("pools", entry.name, key) if own else ("cluster", key)
        given = own or shared
        ids = given if isinstance(given, tuple) else (given,)
        if problem := rules.id_problem(key, [one for one in ids if isinstance(one, str)]):
            entry.errors.add(path, *problem)
            entry.errors.mark_invalid(path)
