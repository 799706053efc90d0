"""Find problems on GPU nodes: GPUs that are not advertised, and missing taints or tolerations."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from flyte_fleet.commands.doctor.node_sets import NodeSet
from flyte_fleet.commands.doctor.simulation import Simulation, option_edit
from flyte_fleet.documents.document import Json, dig
from flyte_fleet.findings import listed
from flyte_fleet.flyte.task import Task
from flyte_fleet.keys import GPU_TAINT
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU
from flyte_fleet.kube.scheduling import filter_failures
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.taints import Taint, Toleration
from flyte_fleet.lint.problem import Problem, command
from flyte_fleet.live.gpus import PARTITION_LABELS, machine_of
from flyte_fleet.proof.wording import describe

_MAX_POOLS = 5
_LIST_DAEMONSETS = "kubectl get daemonsets --all-namespaces --output yaml"


def gpu_advertising_problems(sim: Simulation) -> Iterator[Problem]:
    without_gpus = [
        node_set
        for node_set in sim.node_sets
        if node_set.has_gpu and not node_set.advertised and not node_set.exclusion
    ]
    working = {node_set.pool for node_set in sim.node_sets if node_set.advertised} - {None}
    # A cloud that creates a node for each pod also installs the driver, so such a node can only be starting.
    starting = [node_set for node_set in without_gpus if node_set.pool in working or sim.makes_node_per_pod]
    by_pool = {
        node_set.pool or node_set.title: node_set for node_set in reversed(without_gpus) if node_set not in starting
    }
    yield from (not_advertised(sim, node_set) for node_set in list(by_pool.values())[:_MAX_POOLS])
    if starting:
        message = (
            f"no GPU is advertised on {_titles(starting)}, which happens while a node starts or when its driver fails"
        )
        advice = "If this continues, read the log of the device plugin's pod on that node."
        paste = command("kubectl", "get", "pods", "-A", "--field-selector", f"spec.nodeName={starting[0].node.name}")
        yield Problem("gpu-not-ready", message, advice, paste=paste)
    asked_for = sim.config.accelerator_resources
    if renamed := [
        node_set for node_set in sim.node_sets if node_set.advertised and not {GPU, *asked_for} & {*node_set.advertised}
    ]:
        message = f"{_titles(renamed)} advertises {listed(renamed[0].advertised)}, but tasks ask for {GPU}"
        advice = (
            f"For NVIDIA GPUs, make the device plugin advertise {GPU}: set migStrategy to single, and turn off "
            "renameByDefault. Otherwise, request the advertised resource in a pod template."
        )
        yield Problem("gpu-under-other-name", message, advice)


def _titles(node_sets: Sequence[NodeSet]) -> str:
    return listed([node_set.title for node_set in node_sets], 3)


def not_advertised(sim: Simulation, node_set: NodeSet) -> Problem:
    node = node_set.node
    machine = f" ({name})" if (name := machine_of(node)) else ""
    message = f"{node_set.title} is a GPU machine{machine} that advertises no {GPU}, so no task can get its GPU"
    daemonsets = [manifest for manifest in sim.installation.manifests if manifest.get("kind") == "DaemonSet"]
    plugins = [(plugin, _scheduling_failures(plugin, node_set)) for plugin in daemonsets if _is_device_plugin(plugin)]
    if not plugins:
        others = [str(taint) for taint in node.taints if taint.repels and taint.key != GPU]
        if sim.platform and sim.conventions and sim.platform.runs_device_plugin:
            message += f". {sim.cloud_title} runs the device plugin itself, so the pool most likely has no driver"
            return Problem("gpu-not-advertised", message, sim.conventions.driver_fix)
        if daemonsets:
            message += ". None of the given DaemonSets is NVIDIA's device plugin"
        else:
            message += ". The device plugin is not installed" + (
                f", or does not tolerate {listed(others)}" if others else ""
            )
        advice = "Install NVIDIA's device plugin, with a toleration for each taint of the node."
        if daemonsets:
            return Problem("gpu-not-advertised", message, advice)
        advice += " To check an installed plugin, save the DaemonSets and pass them with --manifests."
        return Problem("gpu-not-advertised", message, advice, paste=f"{_LIST_DAEMONSETS} > daemonsets.yaml")
    plugin, reasons = min(
        plugins, key=lambda pair: (sum(isinstance(why, Requirement) for why in pair[1]), len(pair[1]))
    )
    name = str(dig(plugin, "metadata", "name"))
    namespace = ("--namespace", str(dig(plugin, "metadata", "namespace") or "kube-system"))
    if not reasons:
        message += f". The device plugin {name} can run there, so the node most likely has no driver"
        paste = command("kubectl", *namespace, "logs", f"daemonset/{name}")
        return Problem(
            "gpu-not-advertised",
            message,
            "Use a node image that has NVIDIA's driver. The plugin's log has details.",
            paste=paste,
        )
    taints = [why for why in reasons if isinstance(why, Taint)]
    rules = [why for why in reasons if isinstance(why, Requirement)]
    whys = [f"does not tolerate {taint}" for taint in taints] + [f"needs {rule}" for rule in rules]
    commands = [
        command("kubectl", "label", "nodes", *node_set.selection, f"{rule.key}={rule.values[0]}", "--overwrite")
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
    advice = (
        "Run this to let the plugin onto the node. Make the same change in its Helm values or the node's pool, so "
        "that it lasts."
    )
    return Problem("device-plugin-kept-off", message, advice, paste="\n".join(commands))


def _is_device_plugin(daemonset: Json) -> bool:
    containers = dig(daemonset, "spec", "template", "spec", "containers") or ()
    names = f"{dig(daemonset, 'metadata', 'name')} {[container.get('name') for container in containers]}"
    images = str([container.get("image") for container in containers])
    is_helper = any(word in names for word in ("mps-control", "feature-discovery"))
    return "device-plugin" in names + images and "nvidia" in names + images and not is_helper


def _scheduling_failures(daemonset: Json, node_set: NodeSet) -> list[Taint | Requirement | str]:
    spec = dig(daemonset, "spec", "template", "spec")
    found = [
        failure.subject for failure in filter_failures(Demands.of(spec), node_set.node) if failure.kind != "resource"
    ]
    # The chart accepts any of several labels. Suggest this one, because only feature discovery sets the others.
    present = Requirement("nvidia.com/gpu.present", "In", ("true",))
    is_offered = present in Demands.of(spec).requirements()
    discovered = [why for why in found if isinstance(why, Requirement) and why.key.startswith("feature.node.")]
    return [present if is_offered and why in discovered else why for why in found]


def open_to_cpu_tasks(sim: Simulation, task: Task) -> Iterator[Problem]:
    demands = sim.place(task).demands
    has_cpu_nodes = any(not (node_set.has_gpu or node_set.exclusion) for node_set in sim.node_sets)
    entered = [node_set for node_set in sim.eligible(task) if node_set.has_gpu]
    if not demands or demands.requests.get(GPU) or not entered or not has_cpu_nodes or sim.makes_node_per_pod:
        return
    message = (
        f"a task ({describe(task)}) can run on {_titles(entered)}, where it may block GPU tasks or stop the GPU node "
        "from scaling down"
    )
    if GPU in demands.requests:
        message += ". With an inline pod template, Flyte adds the GPU tolerations even for a GPU count of zero"
        yield Problem("gpu-node-open", message, "Leave the GPU count out of the task.")
        return
    bare = [node_set for node_set in entered if not any(t.key == GPU and t.repels for t in node_set.node.taints)]
    listed_here = sim.option("default-tolerations")
    moved = [item for item in listed_here if isinstance(item, dict) and item.get("key") == GPU]
    if bare:
        selections = dict.fromkeys(node_set.selection for node_set in bare[:_MAX_POOLS])
        lines = [command("kubectl", "taint", "nodes", *nodes, str(GPU_TAINT), "--overwrite") for nodes in selections]
        advice = "Taint the nodes. Add the taint to their pool in your cloud too, so that new nodes get it."
        yield Problem("gpu-node-open", message, advice, paste="\n".join(lines))
    elif moved:
        by_resource = sim.entries("resource-tolerations")
        edits = {
            **option_edit("default-tolerations", [item for item in listed_here if item not in moved]),
            **option_edit("resource-tolerations", by_resource | {GPU: by_resource.get(GPU, []) + moved}),
        }
        message += f", because default-tolerations has {GPU}"
        advice = "Move that toleration to resource-tolerations, so that only tasks with a GPU get it."
        yield Problem("gpu-node-open", message, advice, sim.where("default-tolerations"), edits)
    else:
        yield Problem("gpu-node-open", message, f"Remove the toleration that lets every task tolerate {GPU}.")


def relies_on_admission(sim: Simulation, task: Task) -> Iterator[Problem]:
    """Yield a warning if only an admission plugin tolerates the GPU taint.

    Managed clusters enable that plugin. Stock Kubernetes does not, and Flyte adds no such toleration by itself.
    """
    placement, eligible = sim.place(task), sim.eligible(task)
    if sim.installation.kind or not placement.pod or not eligible:
        return
    own = Demands.of(placement.pod["spec"])
    if all(any(isinstance(why.subject, Taint) for why in filter_failures(own, node_set.node)) for node_set in eligible):
        message = (
            f"nothing in the config tolerates the taint {GPU} on {_titles(eligible)}. GPU tasks run only if the API "
            "server has the admission plugin ExtendedResourceToleration, which is off in stock Kubernetes"
        )
        by_resource = sim.entries("resource-tolerations")
        added = [*by_resource.get(GPU, []), Toleration(GPU, "Exists", "", "NoSchedule").manifest()]
        edits = option_edit("resource-tolerations", by_resource | {GPU: added})
        yield Problem(
            "gpu-taint-needs-admission",
            message,
            "Add the toleration to resource-tolerations.",
            sim.where("resource-tolerations"),
            edits,
        )


def may_get_mig_slice(sim: Simulation, task: Task) -> Iterator[Problem]:
    labels = (*PARTITION_LABELS, sim.config.gpu_partition_size_node_label)
    eligible = sim.eligible(task)
    sliced = [node_set for node_set in eligible if any(key in node_set.node.labels for key in labels)]
    if sliced and not task.partition and not task.pod_template_name and len(sliced) < len(eligible):
        message = f"a task ({describe(task)}) that names no partition may get a MIG slice on {_titles(sliced)}"
        advice = (
            "Taint those nodes with their partition label. Flyte adds the toleration to tasks that name the partition."
        )
        key = next(key for key in labels if key in sliced[0].node.labels)
        taint = Taint(key, sliced[0].node.labels[key])
        paste = command("kubectl", "taint", "nodes", *sliced[0].selection, str(taint), "--overwrite")
        yield Problem("slice-open", message, advice, paste=paste)
