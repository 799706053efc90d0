"""The tasks that are worth trying on the nodes that exist."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from flyte_fleet.commands.doctor.cluster import Group
from flyte_fleet.commands.doctor.obstacles import is_gate
from flyte_fleet.commands.doctor.trial import Trial
from flyte_fleet.documents.document import dig
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.sdk import can_name
from flyte_fleet.flyte.task import Task
from flyte_fleet.hardware.cards import find_card
from flyte_fleet.kube.resources import GPU
from flyte_fleet.proof.probes import SMALL, sized

CPU_TASK = sized(Task(), SMALL)
GPU_TASK = sized(Task(), SMALL | {GPU: 1})
_MOST_UNREACHED = 5
_KARPENTER = ("karpenter.sh/", "karpenter.k8s.aws/", "karpenter.azure.com/")
_SPEAKS_OF_GPUS = re.compile("gpu|accelerator|resource.?tolerations", re.IGNORECASE)


@dataclass(frozen=True)
class Probe:
    task: Task
    # The id under which to report what stops it, where that need not be an error.
    warning: str | None = None
    target: Group | None = None


def probes(trial: Trial, given: Task | None = None) -> list[Probe]:
    """Those whose failure is an error come first."""
    if trial.is_autopilot or not trial.groups:
        found = list(_without_nodes(trial))
    else:
        by_template = _kept_for_templates(trial)
        groups = [group for group in trial.groups if not group.set_aside and group.node.name not in by_template]
        found = [*_ordinary(trial, groups), *_naming(trial, groups)]
        reached = {name for probe in found for name in trial.place(probe.task).eligible}
        # An idle CPU pool is most likely for other programs, and costs little.
        idle = [group for group in groups if group.node.name not in reached and (_has_gpus(group) or group.is_spot)]
        aimed = (Probe(task, "nodes-unreachable", group) for group in idle if (task := _task_for(trial, group)))
        found += [probe for probe, _ in zip(aimed, range(_MOST_UNREACHED), strict=False)]
    found = [
        replace(probe, warning="task-may-wait") if not probe.warning and _is_excused(trial, probe, given) else probe
        for probe in found
    ]
    return sorted(dict(zip(map(repr, found), found, strict=True)).values(), key=lambda probe: bool(probe.warning))


def _is_excused(trial: Trial, probe: Probe, given: Task | None) -> bool:
    """Whether a sound install may have no node for the probe."""
    written = trial.written
    is_given = any(part.in_config_map for part in written.parts) or written.get(*K8S)
    if dig(written.values, "configuration", "inlineConfigMap") and not is_given:
        return True
    demands = trial.place(probe.task).demands
    for rule in demands.requirements() if demands and trial.groups else ():
        # Karpenter keeps no idle node, and makes one with the labels that a pod asks for.
        is_met = any(rule.admits(group.node.labels.get(rule.key)) for group in trial.groups)
        if rule.key.startswith(_KARPENTER) and not is_met:
            return True
    if not (given and probe.task.requests.gpus and trial.runs(given)):
        return False
    if given.requests.gpus or given.limits.gpus:
        return bool(given.tolerations or given.node_selector or given.pod_template_name)
    # Nothing shows that the cluster's GPUs are meant for Flyte.
    options = written.get(*K8S)
    return not any(_SPEAKS_OF_GPUS.search(key) for key in (options if isinstance(options, dict) else ()))


def _without_nodes(trial: Trial) -> Iterator[Probe]:
    yield Probe(CPU_TASK)
    yield Probe(replace(CPU_TASK, interruptible=True))
    if trial.is_autopilot:
        yield Probe(replace(GPU_TASK, accelerator="L4"), "accelerator-unreachable")
    yield Probe(GPU_TASK, "task-may-wait")


def _has_gpus(group: Group) -> bool:
    return GPU in group.advertised


def _kept_for_templates(trial: Trial) -> set[str]:
    """Nodes that a PodTemplate opens, and that are closed without it."""
    plain = [replace(task, interruptible=flag) for task in (CPU_TASK, GPU_TASK) for flag in (False, True)]
    names = [name for name in trial.placer.templates if name != trial.config.default_pod_template_name]
    named = (replace(task, pod_template_name=name) for name in names for task in plain)
    opened = {node for task in named for node in trial.place(task).eligible}
    return opened - {node for task in plain for node in trial.place(task).eligible}


def _ordinary(trial: Trial, groups: list[Group]) -> Iterator[Probe]:
    config = trial.config
    has_rules = config.interruptible_node_selector or config.interruptible_requirement
    cpus, gpus = [group for group in groups if not group.has_gpu], list(filter(_has_gpus, groups))
    for task, homes in ((CPU_TASK, cpus), (GPU_TASK, gpus)):
        for probe in (task, replace(task, interruptible=True)):
            meant = [group for group in homes if not any(is_gate(trial, probe, taint) for taint in group.node.taints)]
            if not probe.interruptible and (meant or task is CPU_TASK):
                # Spot nodes alone may be all that is up, and a rule may rightly keep this task off them.
                is_kept_off = config.non_interruptible_requirement and all(group.is_spot for group in meant)
                yield Probe(probe, None if meant and not is_kept_off else "task-may-wait")
            elif probe.interruptible and any(group.is_spot for group in meant):
                yield Probe(probe)
            elif meant and has_rules:
                yield Probe(probe, "task-may-wait")
    if trial.runs(CPU_TASK):
        yield Probe(Task(), "task-may-wait")


def _naming(trial: Trial, groups: list[Group]) -> Iterator[Probe]:
    for group in filter(_has_gpus, groups):
        if task := _named(trial, group):
            yield Probe(task, "accelerator-unreachable")


def _named(trial: Trial, group: Group) -> Task | None:
    """The task that an author would write for the group's card."""
    config, labels = trial.config, group.node.labels
    label, partition = labels.get(config.gpu_device_node_label), labels.get(config.gpu_partition_size_node_label)
    name = label if label and not find_card(label) else group.card and group.card.accelerator
    if not name or not can_name(name, partition, config.version):
        return None
    return replace(GPU_TASK, accelerator=name, partition=partition, interruptible=_needs_interruptible(trial, group))


def _needs_interruptible(trial: Trial, group: Group) -> bool:
    is_gated = any(is_gate(trial, replace(GPU_TASK, accelerator="any", partition="any"), t) for t in group.node.taints)
    return is_gated or (group.is_spot and bool(trial.config.non_interruptible_requirement))


def _task_for(trial: Trial, group: Group) -> Task | None:
    task = replace(GPU_TASK if group.has_gpu else CPU_TASK, interruptible=group.is_spot)
    if group.has_gpu and not _has_gpus(group):
        return None
    return _named(trial, group) if any(is_gate(trial, task, taint) for taint in group.node.taints) else task
