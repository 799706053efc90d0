"""Find the first thing that stops a task, and the line of config that causes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from flyte_fleet.clouds.conventions import Exclusion
from flyte_fleet.commands.doctor import accelerators
from flyte_fleet.commands.doctor.accelerators import EMPTY_POOL_HINT
from flyte_fleet.commands.doctor.gpu_nodes import not_advertised
from flyte_fleet.commands.doctor.limits import over_limits
from flyte_fleet.commands.doctor.node_sets import NodeSet
from flyte_fleet.commands.doctor.selectors import source_option, unmet_selector, without_rule
from flyte_fleet.commands.doctor.simulation import Simulation, option_edit
from flyte_fleet.findings import listed
from flyte_fleet.flyte.options import K8S
from flyte_fleet.flyte.task import Task
from flyte_fleet.flyte.versions import Trait
from flyte_fleet.hardware.cards import find_card
from flyte_fleet.kube.pods import Demands
from flyte_fleet.kube.resources import GPU, is_extended
from flyte_fleet.kube.scheduling import FilterFailure, filter_failures
from flyte_fleet.kube.selectors import Requirement
from flyte_fleet.kube.taints import Taint
from flyte_fleet.lint.problem import Problem, command
from flyte_fleet.live.classification import EXCLUSION_TEXT, is_spot_taint
from flyte_fleet.placement.placer import Denial, is_by_policy
from flyte_fleet.proof.reach import trimmed
from flyte_fleet.proof.wording import describe

SAVE_TEMPLATES = "kubectl get podtemplates --all-namespaces --output yaml > templates.yaml"


def distance(sim: Simulation, task: Task, target: NodeSet | None = None) -> tuple[int, ...]:
    """Return a score of how far the task is from running. A lower score is closer."""
    placement = sim.place(task)
    if sim.runs(task, target):
        return (0,)
    if placement.rejected or placement.denied or placement.demands is None:
        return (4 if placement.rejected else 3,)
    if lowered := trimmed(task, placement):
        return (2, len(lowered))
    return (
        1,
        *min(_rank(sim, task, placement.demands, node_set) for node_set in ([target] if target else sim.node_sets)),
    )


def obstacle(sim: Simulation, task: Task, target: NodeSet | None = None) -> Problem:
    """Return the first reason why the task does not run, or does not run on `target` if one is given."""
    placement, what = sim.place(task), f"a task ({describe(task)})"
    if placement.rejected and placement.rejected.stage == "launch":
        return _missing_template(sim, task, placement.rejected.message)
    if placement.rejected:
        message = f"{what} is rejected at the {placement.rejected.stage} stage: {placement.rejected.message}"
        is_registration = placement.rejected.stage == "registration"
        return (is_registration and over_limits(sim, task)) or Problem("task-rejected", message, "Correct the task.")
    assert placement.demands
    if lowered := trimmed(task, placement):
        message = f"{what} runs with {listed(lowered)}, because Flyte silently lowers a request to its limit"
        advice = "Raise the limit in the task, or in the container of its PodTemplate."
        return over_limits(sim, task) or Problem("limit-trims-task", message, advice)
    if placement.denied:
        return _denial(sim, task, placement.demands, placement.denied)
    node_set = target or closest_node_set(sim, task, placement.demands)
    return _scheduling_problem(sim, task, placement.demands, node_set)


def closest_node_set(sim: Simulation, task: Task, demands: Demands) -> NodeSet:
    return min(sim.node_sets, key=lambda node_set: _rank(sim, task, demands, node_set))


def _devices(demands: Demands) -> list[str]:
    return [name for name, amount in demands.requests.items() if amount and is_extended(name)]


def is_kept_out_by(sim: Simulation, task: Task, taint: Taint) -> bool:
    """Return whether the taint's purpose is to keep out tasks like this one."""
    config = sim.config
    if taint.key == config.gpu_device_node_label:
        return not task.accelerator
    if taint.key == config.gpu_partition_size_node_label:
        return not task.partition
    return is_spot_taint(taint) and not task.interruptible


def _rank(sim: Simulation, task: Task, demands: Demands, node_set: NodeSet) -> tuple[int, ...]:
    """Return a sort key that puts the intended nodes first: the right hardware, then the fewest things to change."""
    found = filter_failures(demands, node_set.node)
    rules = [failure.subject for failure in found if isinstance(failure.subject, Requirement)]
    taints = [failure.subject for failure in found if isinstance(failure.subject, Taint)]
    is_without_gpus = node_set.has_gpu and not node_set.advertised
    return (
        bool(_devices(demands)) != node_set.has_gpu,
        bool(task.accelerator) and not accelerators.is_same_model(task.accelerator or "", node_set),
        sum(source_option(sim, task, rule) is None for rule in rules),
        sum(failure.kind == "resource" and not (is_without_gpus and failure.subject == GPU) for failure in found),
        bool(node_set.exclusion),
        is_without_gpus
        and node_set.pool is not None
        and any(o.pool == node_set.pool and o.advertised for o in sim.node_sets),
        any(is_kept_out_by(sim, task, taint) for taint in taints),
        is_without_gpus,
        len(rules),
        len(found),
    )


def _scheduling_problem(sim: Simulation, task: Task, demands: Demands, node_set: NodeSet) -> Problem:
    what, found = f"a task ({describe(task)})", filter_failures(demands, node_set.node)
    devices = _devices(demands)
    if devices and not node_set.has_gpu:
        message = f"{what} asks for {devices[0]}, but no listed node has a GPU"
        return Problem("no-node-fits", message, f"Add a GPU pool if there is none. {EMPTY_POOL_HINT}")
    if (
        not devices
        and node_set.has_gpu
        and any(isinstance(why.subject, Taint) and why.subject.key == GPU for why in found)
    ):
        message = (
            f"{what} has no node: every listed node has GPUs, and the GPU taint correctly keeps it off {node_set.title}"
        )
        return Problem("no-node-fits", message, f"Add a pool without GPUs if there is none. {EMPTY_POOL_HINT}")
    rules = [why.subject for why in found if isinstance(why.subject, Requirement) and not is_by_policy(why)]
    named = [rule for rule in rules if task.accelerator and source_option(sim, task, rule) is None]
    for rule in named:
        if rule.key == sim.config.gpu_device_node_label and rule.operator == "In":
            return accelerators.unmet_device(sim, task, rule, node_set)
        if rule.key == sim.config.gpu_partition_size_node_label:
            return accelerators.unmet_partition(sim, rule, node_set)
    if devices and not node_set.advertised and not node_set.exclusion:
        return not_advertised(sim, node_set)
    if devices and node_set.advertised and devices[0] not in node_set.advertised:
        return _other_resource(sim, what, devices[0], node_set)
    if short := [why.message for why in found if why.kind == "resource"]:
        message = f"{what} fits no listed node. On {node_set.title}, {listed(short)}"
        return Problem("no-node-fits", message, f"Ask for less, or add a pool of larger nodes. {EMPTY_POOL_HINT}")
    if node_set.exclusion:
        return _excluded(what, node_set, node_set.exclusion)
    if rules:
        return unmet_selector(sim, task, demands, rules[0], node_set)
    if taints := [why.subject for why in found if isinstance(why.subject, Taint)]:
        return _untolerated(sim, task, devices, taints, node_set)
    return _other_failure(sim, task, found, node_set)


def _excluded(what: str, node_set: NodeSet, reason: Exclusion) -> Problem:
    message = f"{what} has no node: the closest match, {node_set.title}, {EXCLUSION_TEXT[reason]}"
    advice = f"Flyte's config is not the cause. {EMPTY_POOL_HINT}"
    if reason is Exclusion.OPT_IN:
        advice = "Name the pool's PodTemplate in the task, with pod_template_name."
    elif reason is Exclusion.NAMED_SYSTEM:
        advice = f"If that pool is meant for tasks, tolerate its taints in default-tolerations. {EMPTY_POOL_HINT}"
    paste = command("kubectl", "uncordon", node_set.node.name) if reason is Exclusion.CORDONED else ""
    return Problem("no-node-fits", message, advice, paste=paste)


def _other_resource(sim: Simulation, what: str, asked: str, node_set: NodeSet) -> Problem:
    offered = node_set.advertised[0]
    message = f"{what} asks for {asked}, but {node_set.title} advertises {listed(node_set.advertised)} instead"
    if sim.config.version.major == 1 and sim.written.get(*K8S, "gpu-resource-name") == offered:
        message += ". On Flyte 1, gpu-resource-name renames only the GPUs of tasks with an inline pod template"
        return Problem("no-node-fits", message, "Give the task an inline pod template.", sim.where("gpu-resource-name"))
    advice = f"Make the device plugin advertise {asked}, or request {offered} in a pod template. {EMPTY_POOL_HINT}"
    return Problem("no-node-fits", message, advice)


def _other_failure(sim: Simulation, task: Task, found: Sequence[FilterFailure], node_set: NodeSet) -> Problem:
    reasons = "; ".join(sim.placer.reasons(sim.place(task), node_set.node.name))
    advice = (
        f"Change the task or the nodes to match. {EMPTY_POOL_HINT}"
        if found
        else ("Ask for one GPU, or add a pool whose GPUs are not shared.")
    )
    return Problem("no-node-fits", f"a task ({describe(task)}) cannot run on {node_set.title}: {reasons}", advice)


def _untolerated(
    sim: Simulation, task: Task, devices: Sequence[str], taints: Sequence[Taint], node_set: NodeSet
) -> Problem:
    what = f"a task ({describe(task)})"
    for taint in taints:
        if is_kept_out_by(sim, task, taint):
            advice = "Run the task as interruptible" if is_spot_taint(taint) else f"Name {taint.value} in the task"
            message = f"{what} has no node: the taint {taint} reserves {node_set.title} for other tasks"
            return Problem("no-node-fits", message, f"{advice}, or add a pool without that taint. {EMPTY_POOL_HINT}")
    name = sim.config.default_pod_template_name
    if name and not task.pod_template_name and not _has_templates(sim):
        message = (
            f"{what} needs to tolerate {listed(list(map(str, taints)))} on {node_set.title}. Only the default "
            f"PodTemplate, {name}, could add that toleration, and it was not given"
        )
        where = sim.where("default-pod-template-name")
        return Problem(
            "template-unseen",
            message,
            "Save the PodTemplates, and pass them with --manifests.",
            where,
            paste=SAVE_TEMPLATES,
        )
    spot = [taint for taint in taints if is_spot_taint(taint)]
    taints = [taint for taint in taints if taint not in spot] or spot
    added = [taint.toleration().manifest() for taint in taints]
    if devices and taints != spot:
        option, entries = "resource-tolerations", sim.entries("resource-tolerations")
        edits = option_edit(option, entries | {devices[0]: entries.get(devices[0], []) + added})
    else:
        option = "interruptible-tolerations" if taints == spot else "default-tolerations"
        edits = option_edit(option, sim.option(option) + added)
    message = (
        f"nothing tolerates the taint {listed(list(map(str, taints)))} on {node_set.title}, so {what} cannot run there"
    )
    return Problem("taint-not-tolerated", message, f"Add a toleration to {option}.", sim.where(option), edits)


def _has_templates(sim: Simulation) -> bool:
    return any(manifest.get("kind") == "PodTemplate" for manifest in sim.installation.manifests)


def _missing_template(sim: Simulation, task: Task, rejection: str) -> Problem:
    name, config = task.pod_template_name, sim.config
    if not config.version.has(Trait.LOADS_POD_TEMPLATES):
        message = f"the task names the PodTemplate {name}, but Flyte {config.version} never loads PodTemplates"
        return Problem("task-rejected", message, "Upgrade to 2.0.29 or later, or use an inline pod template.")
    if not _has_templates(sim):
        message = f"the task names the PodTemplate {name}, which was not given, so its placement is unknown"
        return Problem(
            "template-unseen", message, "Save the PodTemplates, and pass them with --manifests.", paste=SAVE_TEMPLATES
        )
    advice = (
        f"Create a valid PodTemplate in the task's namespace or in Flyte's own, {config.namespace}. Flyte looks in "
        "that order."
    )
    return Problem("task-rejected", f"a task ({describe(task)}) fails at launch: {rejection}", advice)


def _denial(sim: Simulation, task: Task, demands: Demands, denial: Denial) -> Problem:
    problem = Problem("task-denied", f"a task ({describe(task)}) gets no pod: {denial}", "Correct that.")
    rules = demands.requirements()
    if denial.by == "cloud" and sim.conventions and (key := sim.cloud_model_label):
        if task.accelerator and sim.config.gpu_device_node_label != key:
            wrong, rule_name = accelerators.wrong_key(sim, key), sim.conventions.gpu_denial
            return replace(wrong, message=f"{wrong.message} ({rule_name})") if rule_name else wrong
        sent = next((rule.values[0] for rule in rules if rule.key == key and rule.values), None)
        card = find_card(sent or "")
        expected = sim.conventions.model_label_value(card) if card else None
        if task.accelerator and sent and expected and expected != sent:
            return accelerators.wrong_name(sim, task, sent, expected)
        if demands.requests.get(GPU) and not sent:
            return replace(problem, advice=f"Name an accelerator in the task, or a PodTemplate that selects {key}.")
    edits_to_try = [
        (option, without_rule(sim, option, rule)) for rule in rules if (option := source_option(sim, task, rule))
    ]
    for option in ("default-tolerations", "interruptible-tolerations"):
        kept = [item for item in sim.option(option) if not isinstance(item, dict) or item.get("key") != GPU]
        edits_to_try += [(option, option_edit(option, kept))] if kept != sim.option(option) else []
    for option, edits in edits_to_try:
        if sim.edited(edits).place(task).denied != denial:
            return replace(problem, advice=f"Remove it from {option}.", where=sim.where(option), edits=edits)
    return problem
