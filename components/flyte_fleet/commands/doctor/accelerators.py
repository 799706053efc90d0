"""Why a task that names its accelerator finds no node: the label's key, or its value."""

from __future__ import annotations

from dataclasses import replace

from flyte_fleet.commands.doctor.cluster import MODEL_LABELS, PARTITION_LABELS, Group
from flyte_fleet.commands.doctor.trial import Trial, setting
from flyte_fleet.findings import listed
from flyte_fleet.flyte.sdk import can_name, task_line
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.written import Edits
from flyte_fleet.hardware.cards import find_card
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.lint.causes import Cause, command
from flyte_fleet.lint.devices import OPTION, mapping_devices

DEVICE_KEY = "gpu-device-node-label"
PARTITION_KEY = "gpu-partition-size-node-label"
AT_ZERO = "A pool at zero nodes is not in the listing, and may take it."


def is_same_model(name: str, group: Group) -> bool:
    card = find_card(name)
    return bool(card and group.card and card.model == group.card.model) or name in group.node.labels.values()


def wrong_key(trial: Trial, key: str, finding_id: str = "accelerator-label-key") -> Cause:
    """`key` is the one in which the nodes name their GPU."""
    edits = dict(setting(DEVICE_KEY, key))
    if key in MODEL_LABELS and not trial.written.find("plugins", "k8s", PARTITION_KEY):
        edits |= setting(PARTITION_KEY, PARTITION_LABELS[MODEL_LABELS.index(key)])
    state = "is" if trial.written.find("plugins", "k8s", DEVICE_KEY) else "is left at its default, AWS's"
    message = f"{DEVICE_KEY} {state} {trial.config.gpu_device_node_label}, and here the GPU model is in {key}"
    ending = "Autopilot denies the pod of" if trial.is_autopilot else "no node takes"
    message += f", so {ending} a task that names its accelerator"
    return Cause(finding_id, message, "Set it to the key that the nodes have.", trial.where(DEVICE_KEY), edits)


def wrong_name(trial: Trial, task: Task, sent: str, label: str) -> Cause:
    """The nodes have the task's card, under another name."""
    name, version = task.accelerator or "", trial.config.version
    message = f"a task that names {name} selects {sent}, and the nodes' label says {label}"
    if version.major > 1:
        advice = "Map the one to the other. This list replaces Flyte's built-in one."
        edits: Edits = mapping_devices(trial.config, {name: label})
        return Cause("accelerator-name", message, advice, trial.written.where(*OPTION), edits)
    partition = task.partition if can_name(label, task.partition, version) else None
    line = task_line(replace(task, accelerator=label, partition=partition), version)
    advice = "Flyte 1 cannot map names, so give the label's own value in the task."
    return Cause("accelerator-name", message, advice, trial.where(DEVICE_KEY), paste=line)


def unmet_device(trial: Trial, task: Task, rule: Requirement, group: Group) -> Cause:
    sent, labels = rule.values[0], group.node.labels
    if not is_same_model(sent, group) and not is_same_model(task.accelerator or "", group):
        models = {
            other.node.labels.get(rule.key) or (other.card.device if other.card else "") for other in trial.groups
        }
        if known := sorted(filter(None, models)):
            message = f"the task needs {rule}, and the listed nodes have only {listed(known)}"
            return Cause("no-node-fits", message, f"Name one of those, or add such a pool. {AT_ZERO}")
    if rule.key in labels:
        return wrong_name(trial, task, sent, labels[rule.key])
    by_value = (key for key, value in labels.items() if value == sent)
    key = next((key for key in MODEL_LABELS if key in labels), None) or next(by_value, None)
    if key and not any(rule.key in other.node.labels for other in trial.groups):
        return wrong_key(trial, key)
    return _unlabelled(trial, rule, group, DEVICE_KEY)


def unmet_partition(trial: Trial, rule: Requirement, group: Group) -> Cause:
    labels = group.node.labels
    key = next((key for key in PARTITION_LABELS if key in labels), rule.key)
    if key != rule.key:
        message = f"{PARTITION_KEY} is {rule.key}, and here a GPU's partition is in {key}"
        advice = "Set it to the key that the nodes have."
        return Cause("accelerator-label-key", message, advice, trial.where(PARTITION_KEY), setting(PARTITION_KEY, key))
    if rule.operator == "In" and labels.get("nvidia.com/mig.config") == f"all-{rule.values[0]}":
        return _unlabelled(trial, rule, group, PARTITION_KEY)
    has = f"has {key}={labels[key]}" if key in labels else "lacks that label"
    message = f"the task's partition needs {rule}, and the nearest node, {group.title}, {has}"
    return Cause("no-node-fits", message, f"Ask for a partition that exists, or add such a pool. {AT_ZERO}")


def _unlabelled(trial: Trial, rule: Requirement, group: Group, option: str) -> Cause:
    message = f"through {option}, a task that names its accelerator needs {rule}, and {group.title} lacks that label"
    advice = "Label the nodes, and also their pool in your cloud, so that new nodes have it."
    paste = command("kubectl", "label", "nodes", *group.selection, f"{rule.key}={rule.values[0]}", "--overwrite")
    return Cause("accelerator-label-key", message, advice, trial.where(option), paste=paste)
