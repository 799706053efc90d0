"""What is wrong with the GPU nodes themselves: GPUs that nobody sees, and doors left open."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from flyte_fleet.commands.doctor.cluster import PARTITION_LABELS, Group
from flyte_fleet.commands.doctor.trial import Trial, setting
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import listed
from flyte_fleet.flyte.task import Task
from flyte_fleet.keys import GPU_TAINT
from flyte_fleet.kube.names import INSTANCE_TYPE_LABEL
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.scheduling import filter_failures
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.lint.causes import Cause, command
from flyte_fleet.proof.wording import describe

_MOST_POOLS = 5
_LIST_DAEMONSETS = "kubectl get daemonsets --all-namespaces --output yaml"


def unseen_gpus(trial: Trial) -> Iterator[Cause]:
    dark = [group for group in trial.groups if group.has_gpu and not group.advertised and not group.set_aside]
    working = {group.pool for group in trial.groups if group.advertised} - {None}
    # Autopilot runs the drivers and the plugin itself, so there a node can only be starting.
    starting = [group for group in dark if group.pool in working or trial.is_autopilot]
    by_pool = {group.pool or group.title: group for group in reversed(dark) if group not in starting}
    yield from (not_advertised(trial, group) for group in list(by_pool.values())[:_MOST_POOLS])
    if starting:
        message = (
            f"no GPU is advertised on {_titles(starting)}, as happens while a node starts or when its driver fails"
        )
        advice = "If it lasts, read the log of the device plugin's pod on that node."
        paste = command("kubectl", "get", "pods", "-A", "--field-selector", f"spec.nodeName={starting[0].node.name}")
        yield Cause("gpu-not-ready", message, advice, paste=paste)
    asked_for = trial.config.accelerator_resources
    if renamed := [group for group in trial.groups if group.advertised and not {GPU, *asked_for} & {*group.advertised}]:
        message = f"{_titles(renamed)} advertises {listed(renamed[0].advertised)}, and tasks ask for {GPU}"
        advice = (
            f"For NVIDIA's cards, have the device plugin advertise {GPU}: migStrategy single, and no renameByDefault. "
            "Otherwise request that resource in a pod template."
        )
        yield Cause("gpu-under-other-name", message, advice)


def _titles(groups: Sequence[Group]) -> str:
    return listed([group.title for group in groups], 3)


def not_advertised(trial: Trial, group: Group) -> Cause:
    node = group.node
    machine = f" ({node.labels[INSTANCE_TYPE_LABEL]})" if INSTANCE_TYPE_LABEL in node.labels else ""
    message = f"{group.title} is a GPU machine{machine} that advertises no {GPU}, so no task can get its GPU"
    daemonsets = [manifest for manifest in trial.installation.manifests if manifest.get("kind") == "DaemonSet"]
    plugins = [(plugin, _keeping_off(plugin, group)) for plugin in daemonsets if _is_device_plugin(plugin)]
    if not plugins:
        others = [str(taint) for taint in node.taints if taint.repels and taint.key != GPU]
        if trial.installation.kind == "gke":
            message += ". GKE runs the device plugin itself, so most likely the pool has no driver"
            return Cause("gpu-not-advertised", message, "Set the pool's gpu-driver-version to default or latest.")
        if daemonsets:
            message += ". None of the given DaemonSets is NVIDIA's device plugin"
        else:
            message += ". The device plugin is absent" + (f", or does not tolerate {listed(others)}" if others else "")
        advice = "Install NVIDIA's device plugin, with a toleration for each taint of the node."
        if daemonsets:
            return Cause("gpu-not-advertised", message, advice)
        advice += " To tell which it is, save the DaemonSets and give them with --manifests."
        return Cause("gpu-not-advertised", message, advice, paste=f"{_LIST_DAEMONSETS} > daemonsets.yaml")
    plugin, reasons = min(
        plugins, key=lambda pair: (sum(isinstance(why, Requirement) for why in pair[1]), len(pair[1]))
    )
    name = str(dig(plugin, "metadata", "name"))
    namespace = ("--namespace", str(dig(plugin, "metadata", "namespace") or "kube-system"))
    if not reasons:
        message += f". The device plugin {name} can run there, so most likely the node has no driver"
        paste = command("kubectl", *namespace, "logs", f"daemonset/{name}")
        return Cause(
            "gpu-not-advertised", message, "Use a node image with NVIDIA's driver. The log says more.", paste=paste
        )
    taints = [why for why in reasons if isinstance(why, Taint)]
    rules = [why for why in reasons if isinstance(why, Requirement)]
    whys = [f"does not tolerate {taint}" for taint in taints] + [f"needs {rule}" for rule in rules]
    commands = [
        command("kubectl", "label", "nodes", *group.selection, f"{rule.key}={rule.values[0]}", "--overwrite")
        for rule in rules
        if rule.operator == "In" and rule.values
    ]
    if taints:
        own = dig(plugin, "spec", "template", "spec", "tolerations") or []
        patch = {"spec": {"template": {"spec": {"tolerations": own + [t.toleration().manifest() for t in taints]}}}}
        commands.append(
            command("kubectl", *namespace, "patch", "daemonset", name, "--type=merge", "-p", json.dumps(patch))
        )
    message += f". The device plugin {name} {listed(whys)}"
    advice = "Let it onto the node, and make the same change where it is installed from."
    return Cause("device-plugin-kept-off", message, advice, paste="\n".join(commands))


def _is_device_plugin(daemonset: Json) -> bool:
    containers = dig(daemonset, "spec", "template", "spec", "containers") or ()
    names = f"{dig(daemonset, 'metadata', 'name')} {[container.get('name') for container in containers]}"
    images = str([container.get("image") for container in containers])
    is_helper = any(word in names for word in ("mps-control", "feature-discovery"))
    return "device-plugin" in names + images and "nvidia" in names + images and not is_helper


def _keeping_off(daemonset: Json, group: Group) -> list[Taint | Requirement | str]:
    spec = dig(daemonset, "spec", "template", "spec")
    found = [refusal.subject for refusal in filter_failures(Demands.of(spec), group.node) if refusal.kind != "resource"]
    # Of the chart's alternatives, the others are labels that only feature discovery sets.
    present = Requirement("nvidia.com/gpu.present", "In", ("true",))
    is_offered = present in Demands.of(spec).requirements()
    return [present if is_offered and str(why).startswith("feature.node.") else why for why in found]


def open_to_cpu_tasks(trial: Trial, task: Task) -> Iterator[Cause]:
    demands = trial.place(task).demands
    has_other_homes = any(not (group.has_gpu or group.set_aside) for group in trial.groups)
    entered = [group for group in trial.takers(task) if group.has_gpu]
    if not demands or demands.requests.get(GPU) or not entered or not has_other_homes or trial.is_autopilot:
        return
    message = f"a task ({describe(task)}) can run on {_titles(entered)}, and keep a GPU task out or the node alive"
    if GPU in demands.requests:
        message += ": with an inline pod template, a GPU count of zero still brings the GPU tolerations"
        yield Cause("gpu-node-open", message, "Leave the GPU count out of the task.")
        return
    bare = [group for group in entered if not any(t.key == GPU and t.repels for t in group.node.taints)]
    listed_here = trial.option("default-tolerations")
    moved = [item for item in listed_here if isinstance(item, dict) and item.get("key") == GPU]
    if bare:
        selections = dict.fromkeys(group.selection for group in bare[:_MOST_POOLS])
        lines = [command("kubectl", "taint", "nodes", *nodes, str(GPU_TAINT), "--overwrite") for nodes in selections]
        advice = "Taint the nodes, and also their pool in your cloud, so that new nodes have it."
        yield Cause("gpu-node-open", message, advice, paste="\n".join(lines))
    elif moved:
        by_resource = trial.entries("resource-tolerations")
        edits = {
            **setting("default-tolerations", [item for item in listed_here if item not in moved]),
            **setting("resource-tolerations", by_resource | {GPU: by_resource.get(GPU, []) + moved}),
        }
        message += f": default-tolerations has {GPU}"
        advice = "Move it to resource-tolerations, which only tasks with a GPU get."
        yield Cause("gpu-node-open", message, advice, trial.where("default-tolerations"), edits)
    else:
        yield Cause("gpu-node-open", message, f"Remove the toleration that lets every task past the taint {GPU}.")


def relies_on_admission(trial: Trial, task: Task) -> Iterator[Cause]:
    """GKE, EKS and AKS add the GPU toleration by themselves. Stock Kubernetes does not, and nor does Flyte."""
    placement, takers = trial.place(task), trial.takers(task)
    if trial.installation.kind or not placement.pod or not takers:
        return
    own = Demands.of(placement.pod["spec"])
    if all(any(isinstance(why.subject, Taint) for why in filter_failures(own, group.node)) for group in takers):
        message = (
            f"nothing in the config tolerates the taint {GPU} on {_titles(takers)}. GPU tasks run only if the API "
            "server has the admission plugin ExtendedResourceToleration, which is off in stock Kubernetes"
        )
        by_resource = trial.entries("resource-tolerations")
        added = [*by_resource.get(GPU, []), Toleration(GPU, "Exists", "", "NoSchedule").manifest()]
        edits = setting("resource-tolerations", by_resource | {GPU: added})
        yield Cause("gpu-taint-needs-admission", message, "Tolerate it.", trial.where("resource-tolerations"), edits)


def lands_on_slices(trial: Trial, task: Task) -> Iterator[Cause]:
    labels = (*PARTITION_LABELS, trial.config.gpu_partition_size_node_label)
    takers = trial.takers(task)
    sliced = [group for group in takers if any(key in group.node.labels for key in labels)]
    if sliced and not task.partition and not task.pod_template_name and len(sliced) < len(takers):
        message = f"a task ({describe(task)}) that names no partition may get a MIG slice on {_titles(sliced)}"
        advice = "Taint those nodes with their partition label, which Flyte tolerates for tasks that name it."
        key = next(key for key in labels if key in sliced[0].node.labels)
        taint = Taint(key, sliced[0].node.labels[key])
        paste = command("kubectl", "taint", "nodes", *sliced[0].selection, str(taint), "--overwrite")
        yield Cause("slice-open", message, advice, paste=paste)
