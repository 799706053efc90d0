"""Examine a Pending pod: work out its task, and find what the given config does not explain."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.commands.doctor.node_sets import NodeSet
from flyte_fleet.commands.doctor.obstacles import closest_node_set
from flyte_fleet.commands.doctor.simulation import Simulation, option_edit
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Where, listed
from flyte_fleet.flyte.sdk import can_name
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.scheduling import filter_failures
from flyte_fleet.kube.taints import Taint
from flyte_fleet.lint.problem import Problem, command
from flyte_fleet.live.gpus import MODEL_LABELS, PARTITION_LABELS
from flyte_fleet.proof.samples import sized


def task_for_pod(pod: Json, sim: Simulation) -> Task:
    """Return a task that asks for the same resources as the pod, without anything that a pod template added."""
    demands, config = Demands.of(pod["spec"]), sim.config
    in_affinity = [rule for term in demands.terms or () for rule in term.labels if rule.operator == "In"]

    def named(*labels: str) -> str | None:
        return next((rule.values[0] for rule in in_affinity if rule.key in labels and len(rule.values) == 1), None)

    gpus = sum(demands.requests.get(name, 0) for name in {GPU, *config.accelerator_resources})
    accelerator = named(config.gpu_device_node_label, *MODEL_LABELS) if gpus else None
    partition = named(config.gpu_partition_size_node_label, *PARTITION_LABELS)
    selector = config.interruptible_node_selector
    is_selected = bool(selector) and selector.items() <= (pod["spec"].get("nodeSelector") or {}).items()
    task = Task(
        accelerator=accelerator,
        partition=partition if accelerator and can_name(accelerator, partition, config.version) else None,
        interruptible=dig(pod, "metadata", "labels", "interruptible") == "true" or is_selected,
    )
    return sized(task, {**demands.requests, GPU: gpus})


def unexplained_by_config(pod: Json, task: Task, sim: Simulation, where: Where) -> Iterator[Problem]:
    """Yield the reasons why no node fits the pod that would not also apply to a new pod from this config."""
    demands, expected = Demands.of(pod["spec"]), sim.place(task).demands
    node_set = closest_node_set(sim, task, demands)
    shared = {failure.subject for failure in filter_failures(expected, node_set.node)} if expected else set()
    if sim.runs(task):
        shared = set()
    found = [failure for failure in filter_failures(demands, node_set.node) if failure.subject not in shared]
    for failure in found if demands.requests.get(GPU) else ():
        taint = failure.subject
        if isinstance(taint, Taint) and taint.key == GPU and not _is_tolerated(taint, node_set, task, sim):
            found = [other for other in found if other is not failure]
            yield _no_admission_plugin(taint, node_set, sim)
    if own := [failure.message for failure in found]:
        message = f"no listed node can run the pod. On {node_set.title}, {listed(own)}"
        advice = (
            "Run the task again if the config has changed since the pod was made. Otherwise look in the task's own "
            "pod template, and check that Flyte has restarted with these values."
        )
        yield Problem("pod-differs", message, advice, where)


def _is_tolerated(taint: Taint, node_set: NodeSet, task: Task, sim: Simulation) -> bool:
    """Return whether Flyte's own tolerations, before admission, cover the taint."""
    pod = sim.place(task).pod
    return not pod or all(
        failure.subject != taint for failure in filter_failures(Demands.of(pod["spec"]), node_set.node)
    )


def _no_admission_plugin(taint: Taint, node_set: NodeSet, sim: Simulation) -> Problem:
    option, entries = "resource-tolerations", sim.entries("resource-tolerations")
    message = (
        f"the pod does not tolerate the taint {taint} on {node_set.title}. Neither Flyte nor this cluster's API "
        "server added that toleration"
    )
    edits = option_edit(option, entries | {GPU: [*entries.get(GPU, []), taint.toleration().manifest()]})
    return Problem(
        "taint-not-tolerated",
        message,
        f"Add a toleration to {option}, and run the task again.",
        sim.where(option),
        edits,
    )


def waiting(pod: Json, eligible: list[str], cloud_title: str, where: Where) -> Problem:
    name, namespace = (str(dig(pod, "metadata", key) or "default") for key in ("name", "namespace"))
    fate = (
        f"would fit an empty node of {listed(eligible, 3, 'or')}"
        if eligible
        else f"was admitted, so {cloud_title} will create a node for it"
    )
    message = (
        f"the pod {fate}. If it stays Pending, the cause is full nodes, a quota, a volume, pod affinity or its image"
    )
    paste = command("kubectl", "--namespace", namespace, "describe", "pod", name)
    return Problem("pod-fits", message, "Read the pod's events.", where, paste=paste)
