"""A pod that is already in the cluster: the task that it stands for, and what the config does not account for."""

from __future__ import annotations

from collections.abc import Iterator

from flyte_fleet.commands.doctor.cluster import MODEL_LABELS, PARTITION_LABELS, Group
from flyte_fleet.commands.doctor.obstacles import nearest_group
from flyte_fleet.commands.doctor.trial import Trial, setting
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import Where, listed
from flyte_fleet.flyte.sdk import can_name
from flyte_fleet.flyte.task import Task
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.scheduling import filter_failures
from flyte_fleet.kube.taints import Taint
from flyte_fleet.lint.causes import Cause, command
from flyte_fleet.proof.probes import sized


def task_behind(pod: Json, trial: Trial) -> Task:
    """The plain task that would ask for the same. What a pod template added is left out."""
    demands, config = Demands.of(pod["spec"]), trial.config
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


def beyond_the_config(pod: Json, task: Task, trial: Trial, where: Where) -> Iterator[Cause]:
    """For a pod that no node takes: the refusals that today's config would not bring on its task."""
    demands, expected = Demands.of(pod["spec"]), trial.place(task).demands
    group = nearest_group(trial, task, demands)
    shared = {refusal.subject for refusal in filter_failures(expected, group.node)} if expected else set()
    if trial.runs(task):
        shared = set()
    found = [refusal for refusal in filter_failures(demands, group.node) if refusal.subject not in shared]
    for refusal in found if demands.requests.get(GPU) else ():
        taint = refusal.subject
        if isinstance(taint, Taint) and taint.key == GPU and not _is_tolerated(taint, group, task, trial):
            found = [other for other in found if other is not refusal]
            yield _no_admission_plugin(taint, group, trial)
    if own := [refusal.message for refusal in found]:
        message = f"no listed node takes the pod. On {group.title}, {listed(own)}"
        advice = (
            "Run the task again if the config has changed since the pod was made. Otherwise look in the task's own "
            "pod template, and check that Flyte has restarted with these values."
        )
        yield Cause("pod-differs", message, advice, where)


def _is_tolerated(taint: Taint, group: Group, task: Task, trial: Trial) -> bool:
    """By what Flyte itself gives the pod."""
    pod = trial.place(task).pod
    return not pod or all(refusal.subject != taint for refusal in filter_failures(Demands.of(pod["spec"]), group.node))


def _no_admission_plugin(taint: Taint, group: Group, trial: Trial) -> Cause:
    option, entries = "resource-tolerations", trial.entries("resource-tolerations")
    message = (
        f"the pod does not tolerate the taint {taint} on {group.title}. Flyte adds no such toleration by itself, and "
        "the pod shows that this cluster's API server does not either"
    )
    edits = setting(option, entries | {GPU: [*entries.get(GPU, []), taint.toleration().manifest()]})
    return Cause(
        "taint-not-tolerated", message, f"Add it to {option}, and run the task again.", trial.where(option), edits
    )


def waiting(pod: Json, takers: list[str], where: Where) -> Cause:
    name, namespace = (str(dig(pod, "metadata", key) or "default") for key in ("name", "namespace"))
    fate = (
        f"would fit an empty node of {listed(takers, 3, 'or')}" if takers else "was admitted, so Autopilot makes a node"
    )
    message = f"the pod {fate}. If it waits, the cause is full nodes, a quota, a volume, pod affinity or its image"
    paste = command("kubectl", "--namespace", namespace, "describe", "pod", name)
    return Cause("pod-fits", message, "Read its events.", where, paste=paste)
